import json
import os
import signal
import struct
import subprocess
import sys
import zlib
from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.stream.clips import read_clip, write_clip
from tests.stream.rig import moving, wait_until
from tests.stream.rtsp_camera import unused_port
from vehicle_det import Detector
from vehicle_det.data.drive import scenarios
from vehicle_det.data.drive.render import render
from vehicle_det.infer.catalog import onnx_path

COMMAND = [sys.executable, "-m", "vehicle_det", "run", "--threads", "1"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    write_clip(tmp_path / "clip.mp4", [moving(index) for index in range(8)])


def parse(text):
    return [json.loads(line) for line in text.splitlines()]


def test_a_picture_gives_the_detectors_own_boxes(cli):
    cv2.imwrite("road.png", bgr := render(scenarios.demo_scene(), 0.5)[0])
    status, out, _ = cli("run", "road.png", "--min-score", 0.01)
    (record,) = parse(out)
    expected = Detector(min_score=0.01)(bgr)
    assert (status, record["schema"], record["source"], record["width"], record["status"]) == (
        0,
        1,
        "road.png",
        1280,
        "ok",
    )
    assert len(expected) > 0
    assert np.array([found["xyxy"] for found in record["objects"]]) == pytest.approx(expected.xyxy, abs=0.01)


def test_a_video_gives_a_record_and_an_annotated_frame_for_each_frame(cli, tmp_path, caplog):
    assert cli("run", "clip.mp4", "--jsonl", "a.jsonl", "--video", "a.mp4", "--backend", "onnxruntime")[:2] == (0, "")
    assert [record["frame"] for record in parse((tmp_path / "a.jsonl").read_text())] == [*range(8)]
    assert len(read_clip("a.mp4")) == 8
    assert "onnxruntime, INT8" in caplog.text


def test_a_folder_is_checked_for_freezing_only_when_it_has_a_rate(cli, tmp_path):
    (tmp_path / "stills").mkdir()
    for index in range(6):
        cv2.imwrite(f"stills/{index}.png", moving(0))
    assert {record["status"] for record in parse(cli("run", "stills")[1])} == {"ok"}
    assert parse(cli("run", "stills", "--fps", 10)[1])[-1]["reason"] == "frozen"


def test_a_damaged_picture_is_blind_and_fails_the_run_at_its_end(cli, tmp_path):
    (tmp_path / "stills").mkdir()
    (tmp_path / "stills/a.jpg").write_text("damaged")
    cv2.imwrite("stills/b.jpg", moving(0))
    status, out, err = cli("run", "stills")
    assert (status, [record["reason"] for record in parse(out)]) == (1, ["unreadable", None])
    assert "stills/a.jpg" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "name a SOURCE"),
        ([""], "empty"),
        (["clip.mp4", "missing.mp4"], "missing.mp4 does not exist"),
        (["text.mp4"], "not a video"),
        (["text.txt"], "not a video"),
        (["text.jpg"], "not a video or a picture"),
        (["cut.mp4"], "cut short"),
        (["empty"], "holds no pictures"),
        (["rstp://admin:hunter2@127.0.0.1/a"], "rstp://127.0.0.1/a is not"),
        (["clip.mp4", "--model", "cut.onnx"], "cut short"),
        (["clip.mp4", "--min-score", "35"], "min_score"),
        (["clip.mp4", "--config", "missing.toml"], "missing.toml"),
        (["clip.mp4", "--calibration", "missing.txt"], "missing.txt"),
        (["clip.mp4", "--video", "text.mp4"], "--overwrite"),
        (["clip.mp4", "--video", "./clip.mp4", "--overwrite"], "is a source"),
        (["clip.mp4", "--backend", "gpu"], "backend"),
    ],
)
def test_bad_input_ends_in_one_line_and_touches_nothing(cli, tmp_path, caplog, arguments, cause):
    for suffix in ("mp4", "txt", "jpg"):
        (tmp_path / f"text.{suffix}").write_text("Some words.\n" * 500)
    (tmp_path / "empty").mkdir()
    (tmp_path / "cut.mp4").write_bytes((tmp_path / "clip.mp4").read_bytes()[:2000])
    (tmp_path / "cut.onnx").write_bytes(onnx_path("fast", "int8").read_bytes()[:9999])
    before = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    status, out, err = cli("run", *arguments, "--jsonl", "a.jsonl")
    assert (status, out, len(err.splitlines()), caplog.text) == (1, "", 1, "")
    assert cause in err
    assert {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("kept", "arguments"),
    [
        ("link.mp4", ["clip.mp4", "--jsonl", "link.mp4"]),
        ("out-cam1.mp4", ["clip.mp4", "out-cam1.mp4", "--video", "out.mp4"]),
        ("stills/a.png", ["stills", "--jsonl", "stills/a.png"]),
        ("out.000001-20300101T000000Z.mp4", ["out.000001-20300101T000000Z.mp4", "--config", "capped.toml"]),
        ("model.onnx", ["clip.mp4", "--model", "model.onnx", "--jsonl", "model.onnx"]),
    ],
)
def test_no_output_may_replace_or_delete_an_input(cli, tmp_path, kept, arguments):
    (tmp_path / "capped.toml").write_text('outputs.video = { path = "out.mp4", cap_mb = 1 }')
    (tmp_path / "stills").mkdir()
    os.link("clip.mp4", kept)
    status, _, err = cli("run", *arguments, "--overwrite")
    assert status == 1 and f"{kept} is " in err
    assert len(read_clip("clip.mp4")) == 8


def test_records_may_be_kept_among_the_pictures(cli, tmp_path):
    cv2.imwrite("a.png", moving(0))
    assert [cli("run", ".", "--jsonl", "a.jsonl", "--overwrite")[0] for _ in range(2)] == [0, 0]


def test_a_tilde_that_names_nobody_is_part_of_a_name(cli, tmp_path):
    assert cli("run", "clip.mp4", "--jsonl", "~a.jsonl")[0] == 0
    assert (tmp_path / "~a.jsonl").exists()


def test_results_are_replaced_when_asked(cli, tmp_path):
    (tmp_path / "a.jsonl").write_text("earlier\n")
    assert cli("run", "clip.mp4", "--jsonl", "a.jsonl", "--overwrite")[0] == 0
    assert len(parse((tmp_path / "a.jsonl").read_text())) == 8


def test_a_huge_picture_is_refused_by_its_header(tmp_path):
    png = cv2.imencode(".png", moving(0))[1].tobytes()
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + png[24:29]
    (tmp_path / "a.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    ended = subprocess.run([*COMMAND, "a.png"], capture_output=True, text=True)
    assert ended.returncode == 1
    assert "larger than the limit" in ended.stderr


@pytest.mark.parametrize(("ending", "status"), [(signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL)])
def test_recordings_open_after_a_signal(tmp_path, ending, status):
    url, records = f"rtsp://admin:hunter2@127.0.0.1:{unused_port()}/a", tmp_path / "a.jsonl"
    with subprocess.Popen([*COMMAND, url, "--jsonl", records, "--video", "a.mp4"], stderr=subprocess.PIPE) as daemon:
        try:
            wait_until(lambda: records.exists() and records.read_text().count("\n") >= 3)
            wait_until(lambda: (tmp_path / "a.mp4").exists() and (tmp_path / "a.mp4").read_bytes().count(b"moof") > 1)
        finally:
            daemon.send_signal(ending)
        assert b"hunter2" not in daemon.communicate()[1] + records.read_bytes()
    assert daemon.returncode == status
    assert {record["reason"] for record in parse(records.read_text())} == {"no_signal"}
    assert len(read_clip("a.mp4")) > 0


def test_a_live_run_ends_when_its_pipe_is_closed():
    url = f"rtsp://127.0.0.1:{unused_port()}/a"
    with subprocess.Popen([*COMMAND, url], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as daemon:
        try:
            assert json.loads(daemon.stdout.readline())["status"] == "blind"
            daemon.stdout.close()
            assert daemon.wait(30) == 0
        finally:
            daemon.kill()


def test_the_demo_runs_twice_and_overwrites_nothing(cli, tmp_path):
    for stem in ("vehicle-det-demo", "vehicle-det-demo-2"):
        status, out, _ = cli("demo", "clip.mp4")
        assert (status, out.splitlines()[-1]) == (0, f"Annotated video: {tmp_path / stem}.mp4")
        assert len(read_clip(f"{stem}.mp4")) == 8


def test_the_demo_finds_all_three_classes_and_ends_in_a_warning(cli, monkeypatch):
    scene = replace(scenarios.demo_scene(), fps=10.0)
    monkeypatch.setattr(scenarios, "demo_scene", lambda: scene)
    status, out, err = cli("demo", "--jsonl", "-")
    records = parse(out)
    assert (status, len(records), {record["status"] for record in records}) == (0, 80, {"ok"})
    assert {found["label"] for record in records for found in record["objects"]} == {"car", "person", "rider"}
    assert "collision" in [warning["kind"] for warning in records[-1]["warnings"]]
    assert "collision warning" in err
