"""Decoded video to BGR. A filter graph reuses finished frames' memory, whose fresh pages cost more than the work."""

from contextlib import suppress
from typing import cast

import av
from av.filter import Graph

from vehicle_det.core.letterbox import Pixels

UNSPECIFIED = 2  # of primaries and transfer curves. FFmpeg refuses some that cameras state, and neither is converted.
RESERVED = 3  # a matrix that says as little, and that FFmpeg refuses too


class ToBgr:
    """The pictures may change their size and format."""

    def __init__(self) -> None:
        self._graph = graph = Graph()
        graph.threads = 1  # more cost four times the CPU
        source = graph.add("buffer", video_size="2x2", pix_fmt="yuv420p", time_base="1/1")
        scale = graph.add("scale", flags="bilinear", eval="frame")
        graph.link_nodes(source, scale, graph.add("format", "bgr24"), graph.add("buffersink")).configure()

    def __call__(self, picture: av.VideoFrame) -> Pixels:
        picture.color_primaries = picture.color_trc = UNSPECIFIED
        if picture.colorspace == RESERVED:
            picture.colorspace = UNSPECIFIED
        self._graph.vpush(picture)
        return cast(Pixels, self._graph.vpull().to_ndarray())

    def close(self) -> None:
        """Only the cycle collector frees a graph, at its leisure. A picture of another size empties its pool now."""
        with suppress(av.FFmpegError):  # a graph that has failed repeats its error
            self(av.VideoFrame(2, 2))
