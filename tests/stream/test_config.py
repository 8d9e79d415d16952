import re
from pathlib import Path

import pytest

from vehicle_det.core.errors import ConfigError
from vehicle_det.stream.config import load_config, override

CAMERA = '[[cameras]]\nsource = "rtsp://admin:hunter2@127.0.0.1/a"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "a.toml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "a.toml")

    return load


def overridden(config, sources=(), **tables):
    return override(config, sources, **{"detector": {}, "camera": {}, "perception": {}, "outputs": {}} | tables)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("verison = 1", "verison"),
        ("version = 2", "version"),
        ("[detector]\nmin_score = 35", "detector.min_score"),
        ("[detector]\nmin_score = nan", "detector.min_score"),
        ('[detector]\nbackend = "gpu"', "detector.backend"),
        (CAMERA + 'fps = "30"', "cameras[0].fps"),
        (CAMERA + 'name = "../up"', "`name` must"),
        (CAMERA + "[cameras.perception]\nfov = 60", "fov"),
        (CAMERA + CAMERA + 'name = "cam0"', "cam0"),
        ("[[cameras]]\nfps = 30", "source"),
        ("[outputs.can]\nchanel = 1", "chanel"),
        (CAMERA.replace('a"', "a"), "line 2"),
        pytest.param("#" * 2_000_000, "limit", id="too large"),
    ],
)
def test_what_is_wrong_is_named(load, text, named):
    with pytest.raises(ConfigError, match=re.escape(named)) as refusal:
        load(text)
    assert "hunter2" not in str(refusal.value)


def test_a_file_saved_on_windows(load):
    assert load(CAMERA.replace("\n", "\r\n"), "utf-8-sig") == load(CAMERA)
    with pytest.raises(ConfigError, match="UTF-8"):
        load(CAMERA, "utf-16")


def test_options_override_the_file_and_a_source_takes_its_cameras_settings(load):
    text = f'[detector]\nthreads = 3\nmin_score = 0.5\n{CAMERA}name = "front"\nfps = 9\n[outputs]\nmcap = "a.mcap"'
    config = overridden(load(text), ["clip.mp4"], detector={"threads": 1, "min_score": None})
    assert (config.detector.threads, config.detector.min_score) == (1, 0.5)
    assert [(it.name, it.source, it.fps) for it in config.cameras] == [("front", "clip.mp4", 9)]
    assert (config.outputs.mcap, config.outputs.jsonl) == ("a.mcap", None)
    assert [(it.source, it.fps) for it in overridden(config, ["a", "b"]).cameras] == [("a", 9), ("b", 9)]
    with pytest.raises(ConfigError, match="as many sources"):
        overridden(load(CAMERA * 2), ["a"])


def test_records_go_to_standard_output_by_default(load):
    assert overridden(load(CAMERA)).outputs.jsonl == "-"


def test_the_manuals_example_loads(load):
    manual = (Path(__file__).parents[2] / "docs/daemon.md").read_text()
    assert load(re.search(r"```toml\n(.*?)```", manual, re.DOTALL)[1]).camera_names() == ["front", "rear"]
