"""A video file through a Jetson's decoder. OpenCV gives only pictures, so the packets give their times and number."""

import heapq
from collections.abc import Iterable, Iterator
from typing import Any

import av
import cv2

from vehicle_det.core.images import as_bgr
from vehicle_det.stream.sources.frames import Frame, Frames

MAX_REORDERED = 16  # frames that H.264 and H.265 may store ahead of their turn


def decode_in(pipeline: cv2.VideoCapture, packets: Iterable["av.Packet[Any]"], source: str) -> Frames:
    """A frame for each packet. It has no picture if the packet is cut, or if the pipeline has ended early."""
    try:
        for time_s, is_cut in _in_order_shown(packets):
            whole, picture = pipeline.read()
            yield Frame(as_bgr(picture) if whole and not is_cut else None, None if time_s < 0 else time_s, source)
    finally:
        pipeline.release()


def _in_order_shown(packets: Iterable["av.Packet[Any]"]) -> Iterator[tuple[float, bool]]:
    """Each frame's time, or -1 where the file has none, and whether its packet is cut."""
    waiting: list[tuple[float, bool]] = []
    for packet in packets:
        if packet.size and not packet.is_discard:
            time_s = -1.0 if packet.pts is None else float(packet.pts * packet.time_base)
            heapq.heappush(waiting, (time_s, packet.is_corrupt))
            if len(waiting) > MAX_REORDERED:
                yield heapq.heappop(waiting)
    yield from sorted(waiting)
