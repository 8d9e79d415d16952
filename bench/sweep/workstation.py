"""The workstation's side: data, evaluation, training and export, and the commands that take no input."""

from functools import partial
from pathlib import Path

from bench import workloads
from bench.parts import Table
from bench.sweep.rig import Rig, Row, call_s, duration
from tests.data.folders import kitti_line
from vehicle_det.data.formats import load_dataset
from vehicle_det.data.kitti import read_objects

LABELS = (2, 20, 200)  # in a picture
USUAL_LABELS, CROWDED_PICTURES = 6, 50


def commands(rig: Rig) -> Table:
    lines = ("--help", "run --help", "train --help", "models", "bench --model fast --seconds 0.1 --min-fps 0", "demo")
    rows = [(f"`{line}`", duration(rig.command_s(*line.split()))) for line in lines]
    importing = "from vehicle_det import Detector"
    return Table(("Command", "Cost"), [*rows, (f"`{importing}`", duration(rig.python_s("-c", importing)))])


def data(rig: Rig) -> Table:
    counts, rows = (10, *rig.counts[1:]), []
    for layout in workloads.FORMATS:
        sets = [workloads.labelled_set(rig.folder(), layout, count, USUAL_LABELS) for count in counts]
        crowded = [workloads.labelled_set(rig.folder(), layout, CROWDED_PICTURES, count) for count in LABELS]
        rows += [
            Row(f"{layout}: `load_dataset`", [call_s(partial(load_dataset, each, None)) for each in sets]),
            Row(f"{layout}: the same, by labels", [call_s(partial(load_dataset, it, None)) for it in crowded], LABELS),
            Row(f"{layout}: `data split`", [rig.command_s("data", "split", each) for each in sets]),
            Row(f"{layout}: `data check`", [rig.command_s("data", "check", it, "--sheet", "sheet.jpg") for it in sets]),
        ]
    note = f"Pictures of 160x80, so that the labels are the work. {_BY_LABELS}"
    return rig.table("Pictures", [f"{count:,}" for count in counts], counts, rows, note)


def evaluation(rig: Rig) -> Table:
    sets = [_kitti(rig, count) for count in rig.counts]
    rows = [Row("`eval`", [rig.command_s("eval", "--data", each, "--json", "out.json") for each in sets])]
    few = (1, rig.most // 500 + 1, rig.most // 50)
    reports_s = [rig.command_s("eval", "--data", _kitti(rig, count), "--report", "out.html") for count in few]
    rows.append(Row(f"`eval --report`, on {few[0]}, {few[1]} and {few[2]} pictures", reports_s, few))
    by_pictures = [_metrics_s(rig, count, USUAL_LABELS) for count in rig.counts]
    by_labels = [_metrics_s(rig, CROWDED_PICTURES, count) for count in LABELS]
    for index, metric in enumerate(("COCO", "KITTI")):
        rows.append(Row(f"The {metric} metric", [each[index] for each in by_pictures]))
        rows.append(Row("The same, by labels", [each[index] for each in by_labels], LABELS))
    note = f"The commands read JPEG files of 1242x375, and the metrics get five boxes a label, up to 300. {_BY_LABELS}"
    return rig.table("Pictures", [f"{count:,}" for count in rig.counts], rig.counts, rows, note)


def models(rig: Rig) -> Table:
    counts, sizes = (16, 16 + rig.most // 35), ("320x256", "1920x1088")
    sets, runs = [_kitti(rig, count) for count in counts], [rig.folder() / "run" for _ in counts]
    train = partial(rig.command_s, "train", "--epochs", 1, "--device", "cpu")
    export = partial(rig.command_s, "export", "--out", "model.onnx", "--precision")
    pictures = f"on {counts[0]} and {counts[1]} pictures"
    rows = [
        Row(
            f"`train`, an epoch {pictures}",
            [train("--data", it, "--out", run) for it, run in zip(sets, runs, strict=True)],
        ),
        Row(f"`export` in INT8, calibrated {pictures}", [export("int8", run) for run in runs]),
        Row(
            f"`export` in FP16, at {' and '.join(sizes)}",
            [export("fp16", "fast", "--size", it) for it in sizes],
            (1, 25.5),
        ),
    ]
    return rig.table("Model", ("Less", "More"), counts, rows, "Of `fast`, on the CPU.")


_BY_LABELS = f"By labels, there are {CROWDED_PICTURES} pictures with {LABELS[0]}, {LABELS[1]} and {LABELS[2]} each."


def _kitti(rig: Rig, count: int) -> Path:
    root = rig.folder()
    (root / "label_2").mkdir()
    labels = "".join(kitti_line("Car", 150 * place, 180, 150 * place + 90, 240) for place in range(USUAL_LABELS))
    for picture in rig.pictures(count, root / "image_2").iterdir():
        (root / "label_2" / f"{picture.stem}.txt").write_text(labels)
    return root


def _metrics_s(rig: Rig, pictures: int, labels: int) -> tuple[float, float]:
    from vehicle_det.eval.coco import score
    from vehicle_det.eval.kitti import kitti_scores

    dataset = load_dataset(workloads.labelled_set(rig.folder(), "KITTI", pictures, labels), None)
    found, objects = workloads.near_misses(dataset), [read_objects(each.kitti_file) for each in dataset.samples]
    return call_s(partial(score, dataset, found)), call_s(partial(kitti_scores, objects, found, dataset.classes))
