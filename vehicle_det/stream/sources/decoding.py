"""Video packets to frames. PyAV does this because, unlike OpenCV, it says when the decoder papered over damage."""

from collections.abc import Iterable
from contextlib import closing
from typing import Any

import av
import numpy as np

from vehicle_det.core.letterbox import Pixels
from vehicle_det.stream.sources.colours import ToBgr
from vehicle_det.stream.sources.frames import MAX_PIXELS, Frame, Frames, RefusedError, check_size

DECODER_OPTIONS = {"max_pixels": str(MAX_PIXELS + (1 << 20))}  # FFmpeg counts its padding too
# Before 19, which Python 3.10 cannot install, PyAV refuses a title that is not UTF-8 unless it is told otherwise.
ANY_TITLE: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}


def decode(stream: av.VideoStream, packets: Iterable["av.Packet[Any]"], source: str) -> Frames:
    """A damaged frame has no picture, and nor have those built on it, up to the next key frame."""
    check_size(stream.codec_context.height, stream.codec_context.width, source)
    # Motion JPEG reports no damage unless it is told to stop at it.
    strict = {"err_detect": "explode"} if stream.codec_context.name == "mjpeg" else {}
    stream.codec_context.options = {**DECODER_OPTIONS, **strict}
    damaged, quarter_turns = False, None
    with closing(ToBgr()) as to_bgr:
        for packet in packets:
            try:
                pictures = stream.decode(packet)
            except av.FFmpegError:
                damaged = True
                yield Frame(None, None, source)
                continue
            for picture in pictures:
                check_size(picture.height, picture.width, source)
                if quarter_turns is None:  # asked once: it ties the picture into a cycle that only the collector frees
                    quarter_turns = round(picture.rotation / 90) % 4
                damaged = picture.is_corrupt or (damaged and not picture.key_frame)
                try:
                    bgr = None if damaged else _upright(to_bgr(picture), quarter_turns)
                except av.FFmpegError as error:
                    form = f"{picture.format.name}, colour matrix {picture.colorspace}"
                    raise RefusedError(f"FFmpeg cannot convert the colours of {source} ({form})") from error
                yield Frame(bgr, picture.time, source)


def _upright(bgr: Pixels, quarter_turns: int) -> Pixels:
    return np.ascontiguousarray(np.rot90(bgr, quarter_turns) if quarter_turns else bgr, np.uint8)
