import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stream.perception.boxes import detections, perceiver
from vehicle_det.core.errors import ConfigError
from vehicle_det.stream.perception.calibration import read_calibration
from vehicle_det.stream.perception.camera import Camera

MATRIX = np.array([[900.0, 0, 650], [0, 905, 350], [0, 0, 1]])
DISTORTION = (-0.2, 0.05, 0.001, 0.0, 0.0)
CAMERA = Camera((720, 1280), (900, 905), (650, 350), DISTORTION)
KITTI = """\
P0: 700 0 600 0 0 700 170 0 0 0 1 0
P2: 7.2e+02 0 610 44.9 0 720 173 0.2 0 0 1 0.003
R_rect 1 0 0 0 1 0 0 0 1
"""
ROS = """\
image_width: 1280
image_height: 720
camera_name: front
camera_matrix:
  rows: 3
  cols: 3
  data: [9e2, 0., 650., 0., 905., 350., 0., 0., 1.]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.2, 0.05, 0.001, 0, 0]
"""
TOPIC = (
    "height: 720\nwidth: 1280\nD: [-0.2, 0.05, 0.001, 0, 0]\nK: [900, 0, 650, 0, 905, 350, 0, 0, 1]\n---\nheight: 720\n"
)
ROWS = """{"camera_matrix": [[900,0,650],[0,905,350],[0,0,1]],
\t"dist_coeff": [[-0.2,0.05,0.001,0,0]], "image_size": [1280,720]}"""
CAR = detections((580, 170, 640, 225, 0.9, 0))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("calibration") / "camera.txt"

    def save(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize("text", [KITTI, KITTI.replace("P2:", "P_rect_02:"), KITTI.replace(" ", "\t")])
def test_a_kitti_file_implies_kittis_rig(saved, text):
    camera = read_calibration(saved(text))
    assert (camera.hw, camera.focal_px, camera.centre_px, camera.height_m) == (
        (375, 1242),
        (720, 720),
        (610, 173),
        1.65,
    )


@pytest.mark.parametrize("text", [ROS, TOPIC, ROWS, "\ufeff" + ROS.replace("\n", "\r\n"), "%YAML:1.0\n---\n" + ROS])
def test_ros_files_and_their_kin(saved, text):
    assert read_calibration(saved(text)) == CAMERA


@pytest.mark.parametrize("suffix", [".yml", ".xml", ".json"])
def test_files_that_opencv_writes(tmp_path, suffix):
    storage = cv2.FileStorage(str(path := tmp_path / f"camera{suffix}"), cv2.FILE_STORAGE_WRITE)
    storage.write("calibration_time", "Sat Jan 2 09:00:00 2027")
    storage.write("image_width", 1280)
    storage.write("image_height", 720)
    storage.write("camera_matrix", MATRIX)
    storage.write("distortion_coefficients", np.array(DISTORTION)[:, None])
    storage.release()
    assert read_calibration(path) == CAMERA


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "neither KITTI's P2"),
        (b"\xff\xd8\xff\xe0", "not UTF-8"),
        ("#" * (2 << 20), "larger than 1 MiB"),
        (KITTI.replace(" 0.003", ""), "P2 must hold 12"),
        (KITTI.replace("44.9", "44,9"), "decimal point"),
        (KITTI.replace("720", "nan"), "finite"),
        (KITTI + KITTI.replace("610", "600"), "several P2"),
        (ROS.replace("image_width: 1280\n", ""), "add image_width"),
        (ROS.replace("9e2", "0"), "focal lengths"),
        (ROS.replace("1280", "640"), "principal point"),
        (ROS.replace("plumb_bob", "omni"), "distortion_model"),
        (ROS.replace("plumb_bob", "equidistant"), "must hold 4"),
        (ROWS.replace("[[900,0,650],[0,905,350],[0,0,1]]", "[[900,0,0],[0,905,0],[650,350,1]]"), "transposed"),
        ("camera_matrix: [1, 2", "line 1"),
        ("<opencv_storage><a>", "no element found"),
        ("[" * 50_000, "recursion"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_its_cause(saved, content, cause):
    with pytest.raises(ConfigError, match=f"camera.txt.*{cause}"):
        read_calibration(saved(content))


@given(
    st.sampled_from([KITTI, ROS, ROWS]), st.integers(0, 250), st.integers(0, 9), st.text("09.-:[]{}<&* \ne", max_size=4)
)
def test_a_damaged_file_gives_a_camera_or_an_error(saved, text, start, length, filler):
    try:
        assert min(read_calibration(saved(text[:start] + filler + text[start + length :])).focal_px) > 0
    except ConfigError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"calibration": "missing.txt"}, "missing.txt: No such file"),
        ({"calibration": "missing.txt", "fov_deg": 60}, "not both"),
        ({"height_m": 1.2}, "add fov_deg"),
        ({"class_heights_m": {"deer": 1.3}}, "'deer'.*car, person, rider"),
    ],
)
def test_settings_are_checked_before_the_first_frame(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        perceiver(**settings)


def test_another_size_of_the_same_shape_gives_the_same_range(saved):
    eyes = perceiver(False, calibration=str(saved(KITTI)))
    doubled = detections((*CAR.xyxy[0] * 2, 0.9, 0))
    ranges = [
        eyes.update(found, 0, hw)[0][0].range_m
        for found, hw in [(CAR, (375, 1242)), (CAR, (370, 1224)), (doubled, (750, 2484))]
    ]
    assert ranges[0] == ranges[1] == ranges[2] == pytest.approx(20, rel=0.1)


def test_another_shape_gives_no_range_and_says_so_once(saved, caplog):
    eyes = perceiver(calibration=str(saved(KITTI)))
    for hw in [(720, 1280), (480, 640)]:
        (car,), warnings = eyes.update(CAR, 0, hw)
        assert (car.range_m, car.lateral_m, warnings) == (None, None, None)
    assert ["1242x375 pictures, not 1280x720" in message for message in caplog.messages] == [True]


@pytest.mark.parametrize("fisheye", [False, True])
@given(x=st.floats(-0.5, 0.4), y=st.floats(-0.25, 0.15))
def test_distortion_is_undone(fisheye, x, y):
    edges = np.array([[(x, y + 0.05, 1), (x + 0.05, y, 1), (x + 0.1, y + 0.05, 1), (x + 0.05, y + 0.1, 1)]])
    distortion, project = (DISTORTION[:4], cv2.fisheye.projectPoints) if fisheye else (DISTORTION, cv2.projectPoints)
    pixels = project(edges, np.zeros(3), np.zeros(3), MATRIX, np.array(distortion))[0].reshape(1, 8)[:, [0, 3, 4, 7]]
    camera = Camera((720, 1280), (900, 905), (650, 350), distortion, fisheye)
    assert camera.slopes(pixels)[0] == pytest.approx((x, y, x + 0.1, y + 0.1), abs=1e-3)
