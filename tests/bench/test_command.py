import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import cv2
import msgspec
import pytest

from tests.bench.boards import ORIN_NANO
from tests.infer.tensorrt.machines import put_files
from tests.stream.clips import write_clip
from tests.stream.rig import moving
from vehicle_det.bench import cases, measure, verdict
from vehicle_det.bench.paper import PAPER
from vehicle_det.infer.catalog import onnx_path, shipped_names
from vehicle_det.infer.onnx_runner import OnnxRunner

QUICK = ("--seconds", 0.01, "--threads", 1)
SMALL = ("--model", "fast", "--size", "256x192")
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def picture(tmp_path, monkeypatch, root):
    monkeypatch.chdir(tmp_path)
    cv2.imwrite("road.png", moving(0, (64, 320)))
    return "road.png"


@pytest.fixture
def bench(cli, picture):
    """The status, the JSON and the text of a quick run."""

    def run(*arguments, source=picture):
        status, out, err = cli("bench", *QUICK, *(("--source", source) if source else ()), "--json", "-", *arguments)
        return status, out and json.loads(out), err

    return run


def write_baseline(fps, **changes):
    result = {"name": "fast", "precision": "int8", "input_size": [256, 192], "fps": fps} | changes
    Path("before.json").write_text(json.dumps({"schema": 1, "results": [result]}))
    return "before.json"


def test_the_default_verdict_is_like_for_like_with_our_models_beside_it(bench):
    status, report, text = bench()
    first, *others = report["results"]
    assert (report["model"], report["input_size"], report["like_for_like"]) == ("yolov5s-effv2-od", [640, 640], True)
    assert first.items() <= report.items()
    assert {each["model"] for each in report["results"]} == set(shipped_names())
    assert not any(each["like_for_like"] for each in others) and text.count("other work") == len(others)
    (check,) = report["checks"]
    assert (check["found"], check["floor"]) == (report["fps"], 59) and "2023" in report["paper"]["source"]
    assert report["passed"] == (report["fps"] >= 59) == (status == 0)


def test_a_named_model_is_timed_alone_at_the_shape_that_a_caller_gets(bench):
    _, report, text = bench("--model", "fast")
    assert (len(report["results"]), report["frame_size"], report["threads"]) == (1, [320, 64], 1)
    assert report["input_size"][0] > 3 * report["input_size"][1]
    assert report["fps"] == pytest.approx(1e3 / report["latency_ms"]["mean"], rel=0.01, abs=0.01)
    stages = sum(stage["mean"] for stage in report["stages_ms"].values())
    assert stages == pytest.approx(report["latency_ms"]["mean"], abs=0.001)
    assert report["telemetry"]["watts"] == report["machine"]["jetpack"] == "unknown"
    assert "not like for like" in text and "bare network" in text and "capture to output" in text


@pytest.mark.parametrize(("floor", "status", "word"), [(0, 0, "PASS"), (1e9, 1, "FAIL")])
def test_a_floor_decides_the_status(bench, floor, status, word):
    found, report, text = bench(*SMALL, "--min-fps", floor)
    assert (found, report["passed"], text.split()[-1]) == (status, not status, word)


def test_an_earlier_result_takes_the_papers_place(cli, bench, picture):
    cli("bench", *QUICK, *SMALL, "--source", picture, "--json", "first.json")
    status, report, _ = bench(*SMALL, "--baseline", "first.json", "--tolerance", 100)
    assert (status, [check["floor"] for check in report["checks"]]) == (0, [0])
    status, report, _ = bench(*SMALL, "--baseline", write_baseline(1e6), "--min-fps", 0, "--sustain", 0.01)
    assert status == 1 and len(report["sustained"]["windows"]) == 10
    assert [(check["figure"], check["floor"], check["passed"]) for check in report["checks"]] == [
        ("FPS", 9e5, False),
        ("FPS", 0, True),
        ("sustained FPS", 9e5, False),
        ("sustained FPS", 0, True),
    ]


def test_a_sustained_run_that_is_interrupted_is_reported_and_fails(bench, monkeypatch):
    real, calls = measure._monitored, iter([True] * 4)

    def monitored(*arguments):
        if not next(calls, False):
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(measure, "_monitored", monitored)
    status, report, text = bench(*SMALL, "--min-fps", 0, "--sustain", 0.01)
    assert (status, len(report["sustained"]["windows"]), "interrupted" in text) == (1, 3, True)


def test_an_interrupted_run_is_no_baseline(picture):
    path = Path(write_baseline(100, sustained={"slowest_fps": 50, "interrupted": True}))
    with pytest.raises(verdict.ConfigError, match="interrupted"):
        verdict.read_baseline(path, cases.Setup("fast", "int8", (256, 192)))


def test_a_blind_source_does_not_pass(bench):
    cv2.imwrite("black.png", 0 * moving(0, (64, 320)))
    status, _, text = bench(*SMALL, "--min-fps", 0, source="black.png")
    assert (status, "blind throughout" in text) == (1, True)


def test_a_sustained_run_is_held_to_the_earlier_sustained_run(bench):
    _, report, _ = bench(*SMALL, "--baseline", write_baseline(100, sustained={"slowest_fps": 50}), "--sustain", 0.01)
    assert [(check["figure"], check["floor"]) for check in report["checks"]] == [("FPS", 90), ("sustained FPS", 45)]


def test_without_the_papers_model_the_default_one_is_judged(bench):
    assert bench("--precision", "int8", "--size", "256x192")[1]["model"] == "fast"


def test_precisions_and_sizes_are_compared_and_plotted(bench):
    _, report, _ = bench(*SMALL, "--size", "320x192", "--precision", "FP16", "--precision", "int8", "--plot", "p.svg")
    setups = [(each["precision"], each["input_size"][0]) for each in report["results"]]
    assert setups == [("fp16", 256), ("fp16", 320), ("int8", 256), ("int8", 320)]
    dots = [float(dot.get("cx")) for dot in ElementTree.parse("p.svg").iter(f"{SVG}circle")][::2]
    scale = max(dots) / max(each["fps"] for each in report["results"])
    assert dots == pytest.approx([each["fps"] * scale for each in report["results"]], abs=0.2)


def test_a_models_file_name_stays_text_in_the_plot(bench):
    Path(name := "<b>&\x01.onnx").write_bytes(onnx_path("fast", "int8").read_bytes())
    bench("--model", name, "--size", "64x64", "--plot", "p.svg")
    assert "<b>& .onnx, INT8, 64x64" in "".join(ElementTree.parse("p.svg").getroot().itertext())


def test_a_video_plays_as_a_camera(bench):
    write_clip(Path("clip.mp4"), [moving(index) for index in range(3)])
    _, report, _ = bench(*SMALL, "--camera-fps", 200, source="clip.mp4")
    assert (report["source"], report["frame_size"]) == ("clip.mp4", [160, 96])
    assert report["daemon"]["camera_fps"] > 0 and "frozen" not in report["daemon"]["blind"]


def test_the_score_is_the_evaluators(cli, bench, small_kitti):
    data = ("--model", "fast", "--data", small_kitti)
    cli("eval", *data, "--threads", 1, "--json", "scores.json")
    status, report, _ = bench(*data, "--min-fps", 0, "--min-map50", 0, "--plot", "p.svg", source=None)
    assert (status, report["map50"]) == (0, json.loads(Path("scores.json").read_text())["map50"])
    assert f"mAP50 {report['map50']:.1f}" in Path("p.svg").read_text()


def test_a_broken_engine_fails_and_has_no_speed(bench, small_kitti, monkeypatch):
    run = OnnxRunner.run
    monkeypatch.setattr(OnnxRunner, "run", lambda runner: run(runner) * 0)
    status, report, text = bench(*SMALL, "--data", small_kitti, "--min-fps", 0, "--plot", "p.svg")
    assert (status, report["broken"], report["map50"], report["fps"], report["latency_ms"]) == (1, True, 0, None, None)
    assert [check["figure"] for check in report["checks"]] == ["mAP50"]
    assert "broken" in text and "frame in" not in text and "circle" not in Path("p.svg").read_text()


def test_on_a_jetson_one_engine_is_timed_scored_and_served(bench, gpu, root, small_kitti, tmp_path, caplog):
    put_files(root, ORIN_NANO)
    _, report, _ = bench(*SMALL, "--data", small_kitti, "--min-map50", 0)
    assert (report["backend"], report["precision"], report["machine"]["power_mode"]) == (
        "tensorrt",
        "fp16",
        "MAXN_SUPER",
    )
    assert report["telemetry"]["joules_per_frame"] == pytest.approx(12 / report["fps"], abs=1e-5)
    assert caplog.text.count("building the FP16 engine") == 1


def test_on_a_jetson_int8_is_compared_on_the_cpu_and_says_so(bench, gpu, root):
    put_files(root, ORIN_NANO)
    _, report, text = bench(*SMALL, "--precision", "int8", "--precision", "fp16", "--plot", "p.svg")
    assert [each["backend"] for each in report["results"]] == ["onnxruntime", "tensorrt"]
    assert re.search(r"INT8 +256x192 +CPU.*\n.*FP16 +256x192 +GPU", text)
    assert f"{report['machine']['cpu']} and {report['machine']['gpu']}" in Path("p.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--model", "nothing"), "neither a file nor one of"),
        (("--model", "fast", "--precision", "fp32"), "has no FP32 file"),
        (("--precision", "fp8"), "must be one of"),
        (("--size", "640x360"), "the nearest is 640x352"),
        (("--size", "8192x8192"), "the limit"),
        (("--model", "fast", "--precision", "fp16", "--size", "64x64"), "has fewer"),
        (("--min-fps", "inf"), "not a finite number"),
        (("--source", "absent.mp4"), "does not exist"),
        (("--plot", "p.png"), "must end in .svg"),
        (("--json", "p.svg", "--plot", "p.svg"), "is already"),
        (("--json", "road.png", "--overwrite"), "is already"),
        (("--json", "before.json"), "exists"),
        (("--json", "road.png/out.json"), "cannot write road.png/out.json: Not a directory"),
        (("--split", "val"), "need --data"),
        ((*SMALL, "--baseline", "absent.json"), "No such file"),
        ((*SMALL, "--baseline", "road.png"), "not UTF-8"),
        (("--model", "fast", "--baseline", "before.json"), "it has: fast in INT8 at 256x192"),
    ],
)
def test_bad_input_is_refused_before_anything_is_timed(bench, caplog, arguments, words):
    write_baseline(100)
    status, report, text = bench(*arguments)
    assert status and not report and words in text and "Timing" not in caplog.text


def test_a_baseline_may_have_a_byte_order_mark_but_not_a_later_schema(picture):
    path, setup = Path(write_baseline(100)), cases.Setup("fast", "int8", (256, 192))
    path.write_text(text := path.read_text(), "utf-8-sig")
    assert verdict.read_baseline(path, setup) == {setup: {"FPS": 100}}
    path.write_text(text.replace('"schema": 1', '"schema": 2'))
    with pytest.raises(verdict.ConfigError, match="schema"):
        verdict.read_baseline(path, setup)


def test_the_papers_figures():
    assert [row.fps for row in PAPER.models.values()] == [60, 93, 73, 66, 59]
    assert msgspec.structs.astuple(PAPER.row_for("mine")) == ("YOLOv5s-EfficientNetV2-OD", 59, 82.8)


def test_it_runs_and_plots_with_no_extra_and_no_data(tmp_path):
    program = (
        "import sys; from vehicle_det.cli.main import EXTRAS, main;"
        "sys.modules.update(dict.fromkeys(EXTRAS)); main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", program, "bench", *map(str, QUICK + SMALL), "--backend", "onnxruntime"]
    options = {"cwd": Path(__file__).parents[2], "capture_output": True, "text": True}
    run = subprocess.run([*command, "--min-fps", "0", "--plot", tmp_path / "p.svg"], **options)
    assert (run.returncode, "drawn drive, 1280x720" in run.stdout, (tmp_path / "p.svg").exists()) == (0, True, True)
    assert "[eval] extra" in subprocess.run([*command, "--data", tmp_path], **options).stderr
