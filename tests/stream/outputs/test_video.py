import cv2
import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.stream.outputs.samples import CAR, COLLISION, blind, read_video, record_all, seen, share_of
from vehicle_det.stream.outputs import video
from vehicle_det.stream.outputs.overlay import AMBER, GREEN, RED, annotate, canvas_size
from vehicle_det.stream.outputs.wording import REASONS, caption
from vehicle_det.stream.record import Hazard, Reason, RoadUser


def drawn(result):
    return annotate(result, canvas_size(result))


def looks_blind(bgr):
    return share_of(bgr, AMBER) > 0.05 and np.median(bgr) < 60 and share_of(bgr, GREEN) == 0


def test_a_caption_gives_what_is_known():
    assert caption(CAR) == "car #3  18 m  1.9 s"
    assert caption(CAR, Hazard("collision", 3, 1.5)) == "car #3  18 m  1.5 s"
    assert caption(RoadUser("person", 0.614, CAR.xyxy)) == "person 61%"


def test_a_box_is_drawn_where_the_object_is_and_on_a_copy():
    result = seen()
    before = result.bgr.copy()
    changed = (drawn(result) != drawn(seen(objects=[]))).any(axis=2)
    assert changed[70:120, [140, 199]].all() and changed[119, 140:200].all()
    assert not changed[75:115, 145:195].any() and not changed[120:].any()
    assert changed[60:70, 140:180].all()  # the caption
    assert (result.bgr == before).all()


def test_only_a_warning_is_red():
    assert share_of(drawn(seen()), RED) == 0
    assert share_of(drawn(seen(warnings=[COLLISION])), RED) > 0.05
    assert share_of(drawn(seen(objects=[], warnings=[COLLISION])), RED) > 0.05  # its object is under the least score


@pytest.mark.parametrize("reason", Reason.__args__)
def test_blind_cannot_pass_for_an_empty_road(reason):
    assert reason in REASONS
    assert looks_blind(drawn(blind(reason=reason)))
    assert not looks_blind(drawn(seen(objects=[])))


@given(
    st.tuples(st.integers(1, 300), st.integers(1, 500)),
    st.lists(st.tuples(st.text(max_size=40), st.lists(st.floats(0, 1), min_size=4, max_size=4)), max_size=40),
)
def test_any_picture_and_any_boxes_can_be_drawn(size_hw, found):
    sides = size_hw[::-1] * 2
    users = [
        msgspec.structs.replace(CAR, label=label, xyxy=tuple(map(float, np.multiply(sorted(shares), sides))))
        for label, shares in found
    ]
    for result in (seen(0, users, [COLLISION], size_hw=size_hw), blind(0, "frozen", size_hw=size_hw)):
        height, width, _ = drawn(result).shape
        assert (height % 2, width % 2) == (0, 0) and height >= size_hw[0] and width >= size_hw[1]


def test_the_video_shows_the_overlay_in_its_own_colours(tmp_path):
    results = [seen(0, size_hw=(375, 1242)), seen(1, warnings=[COLLISION], size_hw=(375, 1242))]
    record_all("video", tmp_path / "out.mp4", results)
    for result, (_, frame) in zip(results, read_video(tmp_path / "out.mp4"), strict=True):
        assert frame.shape == (376, 1242, 3)
        assert cv2.absdiff(frame, drawn(result)).mean() < 4
    assert np.abs(frame[20, 621 - 150].astype(int) - drawn(result)[20, 621 - 150]).max() < 25
    capture = cv2.VideoCapture(str(tmp_path / "out.mp4"))
    assert (capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)) == (30, 2)


def test_a_camera_may_start_late_change_size_and_go_away(tmp_path):
    results = [blind(0), blind(1), seen(2), seen(3, size_hw=(480, 480)), blind(4, "hung"), seen(5)]
    record_all("video", tmp_path / "out.mp4", results)
    frames = [frame for _, frame in read_video(tmp_path / "out.mp4")]
    assert {frame.shape for frame in frames} == {(180, 320, 3)}
    assert [looks_blind(frame) for frame in frames] == [True, True, False, False, True, False]
    assert frames[3][:140, :60].max() < 20 < np.median(frames[3][:, 72:80])  # kept in shape, between bars


def test_a_camera_that_stays_away_is_recorded_at_the_stock_size(tmp_path, monkeypatch):
    monkeypatch.setattr(video, "MAX_REDRAWN", 2)
    record_all("video", tmp_path / "out.mp4", [*map(blind, range(3)), seen(3)])
    frames = [frame for _, frame in read_video(tmp_path / "out.mp4")]
    assert [(len(frame), looks_blind(frame)) for frame in frames] == [(720, True)] * 3 + [(720, False)]


def test_dropped_frames_do_not_speed_the_video_up(tmp_path):
    record_all("video", tmp_path / "out.mp4", map(seen, (300, 301, 306, 330)))
    assert [at for at, _ in read_video(tmp_path / "out.mp4")] == pytest.approx([0, 1 / 30, 0.2, 1], abs=1e-3)


def test_rounded_times_give_a_steady_rate(tmp_path):
    record_all("video", tmp_path / "out.mp4", (seen(frame, time=round(frame / 30, 3)) for frame in range(8)))
    assert [at * 30 for at, _ in read_video(tmp_path / "out.mp4")] == pytest.approx(range(8))


def test_pictures_with_no_time_play_at_the_cameras_rate(tmp_path):
    record_all("video", tmp_path / "out.mp4", (seen(frame, time=0.0) for frame in range(3)))
    assert [at for at, _ in read_video(tmp_path / "out.mp4")] == pytest.approx([0, 1 / 30, 2 / 30], abs=1e-3)


def test_each_camera_has_its_own_video_in_the_folder_named(tmp_path):
    results = [seen(0), seen(0, camera="../rear", size_hw=(240, 320)), seen(1)]
    record_all("video", tmp_path / "out.mp4", results, cameras=("front", "../rear"))
    heights = {path.name: [len(frame) for _, frame in read_video(path)] for path in tmp_path.iterdir()}
    assert heights == {"out-front.mp4": [180, 180], "out-..%2Frear.mp4": [240]}
