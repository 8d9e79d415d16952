from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from tests.infer.sure import CHANGES, share_kept
from vehicle_det import Detector, VehicleDetError
from vehicle_det.core.boxes import box_iou
from vehicle_det.core.errors import ModelError
from vehicle_det.core.images import read_image
from vehicle_det.core.spec import METADATA_KEY, decode_spec
from vehicle_det.data.drive.render import render
from vehicle_det.data.drive.scenarios import demo_scene, random_scene
from vehicle_det.data.drive.scene import Camera
from vehicle_det.data.formats import load_dataset
from vehicle_det.infer.catalog import checkpoint_path, onnx_path, shipped_names


@pytest.fixture(scope="module")
def detector():
    with Detector("fast", threads=1) as detector:
        yield detector


@pytest.fixture(scope="module")
def pictures():
    rng = np.random.default_rng(5)
    return [render(random_scene(rng, Camera(1242, 375, 720, 1.65)), 0.0)[0] for _ in range(6)]


def test_the_shipped_model_finds_each_class_in_the_demo(detector):
    scene, hits = demo_scene(), {0: [], 1: [], 2: []}
    for time_s in np.arange(0, scene.duration_s, 0.4):
        bgr, truth = render(scene, time_s)
        found = detector(bgr)
        matched = (box_iou(truth.xyxy, found.xyxy) > 0.5) & (truth.class_ids[:, None] == found.class_ids)
        for row in np.flatnonzero((truth.range_m < 35) & (truth.visible > 0.8)):
            hits[truth.class_ids[row]].append(matched[row].any())
    assert detector.classes == ("car", "person", "rider")
    assert min(map(np.mean, hits.values())) > 0.85


@pytest.mark.parametrize("name", shipped_names())
def test_each_shipped_model_finds_the_car_ahead(name):
    bgr, truth = render(demo_scene(), 0.0)
    near = truth.xyxy[(truth.class_ids == 0) & (truth.range_m < 35) & (truth.visible > 0.8)]
    found = Detector(name, threads=1)(bgr)
    assert len(near)
    assert (box_iou(near, found.xyxy[found.class_ids == 0]).max(axis=1) > 0.5).all()


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_picture_keeps_its_sure_detections(detector, pictures, change, tmp_path):
    assert share_kept(detector, pictures, change, tmp_path) >= 0.85


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_real_picture_keeps_its_sure_detections(detector, real_data, change, tmp_path):
    samples = load_dataset(real_data / "kitti", "val_drives").samples[::20]
    assert share_kept(detector, (read_image(sample.image) for sample in samples), change, tmp_path) >= 0.85


def test_arrays_of_any_layout_give_the_same_boxes(detector, pictures):
    bgr = pictures[0]
    for same in cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA), bgr.astype(np.uint16) * 257, np.asfortranarray(bgr):
        assert np.array_equal(detector(same).xyxy, detector(bgr).xyxy)


@pytest.mark.parametrize("hw", [(1, 1), (3, 2000), (2000, 3), (240, 320), (601, 333)])
def test_boxes_stay_inside_frames_of_any_shape(pictures, hw):
    found = Detector(threads=1, min_score=0)(cv2.resize(pictures[0], hw[::-1]))
    assert ((found.xyxy >= 0) & (found.xyxy <= hw[::-1] * 2)).all()
    assert (found.xyxy[:, 2:] > found.xyxy[:, :2]).all()
    assert (found.xyxy.dtype, found.scores.dtype, found.class_ids.dtype) == (np.float32, np.float32, np.int32)


def test_threads_can_share_a_detector(detector, pictures):
    alone = [detector(bgr).xyxy for bgr in pictures]
    with ThreadPoolExecutor(3) as pool:
        together = [found.xyxy for found in pool.map(detector, pictures * 3)]
    assert all(map(np.array_equal, together, alone * 3))


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (None, "did reading it fail"),
        (np.zeros((0, 4, 3), np.uint8), "height x width"),
        (np.zeros((3, 40, 40), np.uint8), "height x width"),
        (np.zeros((40, 40, 3), np.float32), "float32"),
    ],
)
def test_what_is_no_frame_is_an_error_and_never_an_empty_road(detector, frame, cause):
    with pytest.raises(VehicleDetError, match=cause):
        detector(frame)


def test_bad_models_are_named(tmp_path):
    whole = onnx_path("fast", "int8").read_bytes()
    foreign = whole.replace(METADATA_KEY.encode(), b"other_tools")
    for content, cause in (whole[:500_000], "cut short"), (b"", "cut short"), (foreign, "not a vehicle-det model"):
        (tmp_path / "m.onnx").write_bytes(content)
        with pytest.raises(ModelError, match=cause):
            Detector(tmp_path / "m.onnx")
    for model, cause in (tmp_path / "none.onnx", "neither a file"), (checkpoint_path("fast"), "vehicle-det export"):
        with pytest.raises(ModelError, match=cause):
            Detector(model)


def test_a_newer_format_asks_for_an_upgrade():
    with pytest.raises(ModelError, match="upgrade"):
        decode_spec({METADATA_KEY: '{"format_version": 2}'}, "m.onnx")
