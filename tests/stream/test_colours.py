import av
import numpy as np
import pytest

from tests.stream.clips import write_clip
from vehicle_det.core.errors import SourceError
from vehicle_det.stream.sources.colours import ToBgr
from vehicle_det.stream.sources.video_file import open_video

BT709, BT601, BT2020, LIMITED, FULL, RESERVED = 1, 5, 9, 1, 2, 3
FORMS = [
    (1242, 376, "yuv420p", BT709, LIMITED),
    (1242, 376, "yuv420p", BT601, LIMITED),
    (1242, 376, "yuv420p", BT601, FULL),
    (641, 361, "yuvj422p", BT601, FULL),
    (320, 240, "yuv420p10le", BT2020, LIMITED),
    (320, 240, "bgr24", 0, FULL),
    (320, 240, "gray", 2, 0),
    (64, 480, "pal8", 2, 0),
]


def noise(width, height, layout, matrix, levels, seed=0):
    picture, rng = av.VideoFrame(width, height, layout), np.random.default_rng(seed)
    picture.colorspace, picture.color_range = matrix, levels
    for plane in picture.planes:
        plane.update(rng.integers(0, 4 if "10" in layout else 256, plane.buffer_size, np.uint8).tobytes())
    return picture


@pytest.mark.parametrize("forms", [FORMS, FORMS[::-1], FORMS[5:], [(1242, 376, "yuv420p", 2, 0)]])
def test_a_stream_that_changes_its_form_gives_the_colours_of_a_plain_conversion(forms):
    to_bgr = ToBgr()
    for form in forms:
        assert np.array_equal(to_bgr(noise(*form)), noise(*form).to_ndarray(format="bgr24")), form


def test_a_reserved_transfer_curve_makes_no_difference():
    odd = noise(*FORMS[0])
    odd.color_trc = odd.color_primaries = RESERVED
    assert np.array_equal(ToBgr()(odd), ToBgr()(noise(*FORMS[0])))


def test_a_reserved_matrix_is_read_as_none():
    reserved, unspecified = (ToBgr()(noise(320, 240, "yuv420p", matrix, LIMITED)) for matrix in (RESERVED, 2))
    assert np.array_equal(reserved, unspecified)


def test_memory_is_reused_only_when_its_frame_is_let_go():
    to_bgr = ToBgr()
    held = to_bgr(noise(*FORMS[0]))[1:]  # a view is enough to hold it
    copy = held.copy()
    addresses = {to_bgr(noise(*FORMS[0], seed)).ctypes.data for seed in range(1, 5)}
    to_bgr.close()
    assert len(addresses) == 1
    assert np.array_equal(held, copy)


def test_a_video_whose_colours_cannot_be_converted_says_so(tmp_path):
    path = write_clip(tmp_path / "odd.mp4", options={"x264-params": "colormatrix=YCgCo"})
    with pytest.raises(SourceError, match=r"colours of .*odd\.mp4 \(yuv420p, colour matrix 8\)"):
        list(open_video(path, None).frames())
