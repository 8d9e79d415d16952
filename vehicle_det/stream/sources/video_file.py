"""A video file, read to its end and vouched for."""

import logging
import math
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import av
import cv2
from av.container import InputContainer

from vehicle_det.core.errors import SourceError
from vehicle_det.stream.gstreamer import pipeline
from vehicle_det.stream.secrets import printable
from vehicle_det.stream.sources.decoding import ANY_TITLE, DECODER_OPTIONS, decode
from vehicle_det.stream.sources.frames import USUAL_FPS, Frame, Frames, Recording, check_size
from vehicle_det.stream.sources.hardware import decode_in

log = logging.getLogger(__name__)

# FFmpeg would draw text as video, and follow playlists to other files.
NOT_VIDEO = {"tty", "bin", "xbin", "adf", "idf", "concat", "hls", "dash", "image2"}
STATES_ITS_LENGTH = {"mov", "matroska", "flv"}
SLACK_S = 0.1  # between the stated length and the last packet's end, in a whole file
PIXELS_PER_THREAD = 2_000_000  # that one thread decodes in the time of one detection
MAX_DECODER_THREADS = 16


def open_video(path: Path, fps: float | None, size_hw: tuple[int, int] | None = None) -> Recording:
    """`fps` replaces the file's own timing. A Jetson decodes in hardware, and scales to `size_hw`."""
    with _open(path) as container:
        stream = container.streams.video[0]
        rate = fps or float(stream.average_rate or stream.guessed_rate or USUAL_FPS)
        return Recording(partial(_frames, path, rate, size_hw, own_clock=not fps), rate, stream.frames or None)


def _open(path: Path) -> InputContainer:
    name = printable(path)
    try:
        container = av.open(f"file:{path}", options=DECODER_OPTIONS, **ANY_TITLE)
    except av.FFmpegError as error:
        raise SourceError(f"{name} is not a video or a picture, or is cut short: {error.strerror}") from error
    videos = container.streams.video
    try:
        if (
            container.format.name in NOT_VIDEO
            or not videos
            or videos[0].disposition & av.stream.Disposition.attached_pic
        ):
            raise SourceError(f"{name} is not a video or a picture")
        if videos[0].codec_context is None:
            raise SourceError(f"{name} holds video in a format that FFmpeg cannot decode")
        check_size(videos[0].codec_context.height, videos[0].codec_context.width, name)
    except SourceError:
        container.close()
        raise
    return container


def _frames(path: Path, fps: float, size_hw: tuple[int, int] | None, own_clock: bool) -> Frames:
    name, count, damaged, first_damaged = printable(path), 0, 0, 0
    origin_s, time_s = None, -1 / fps
    with _open(path) as container:
        packets = _Packets(container)
        for count, frame in enumerate(_decoded(path, container.streams.video[0], packets, size_hw), 1):
            if own_clock and frame.time_s is not None:
                if origin_s is None or frame.time_s - origin_s <= time_s:  # joined clips start their clock again
                    origin_s = frame.time_s - (time_s + 1 / fps)
                time_s = frame.time_s - origin_s
            else:
                time_s += 1 / fps
            if frame.bgr is None:
                first_damaged, damaged = first_damaged if damaged else count - 1, damaged + 1
            yield replace(frame, time_s=time_s)
        stated_s = _stated_s(container)
    if packets.reached_s < stated_s - max(SLACK_S, 1.5 / fps):
        yield Frame(None, time_s + 1 / fps, name)
        raise SourceError(f"{name} is cut short: it ends at {packets.reached_s:.1f} s of {stated_s:.1f} s")
    if damaged:
        raise SourceError(f"{name} is damaged: {damaged} of {count} frames are unreadable, from frame {first_damaged}")
    if packets.broken or not count:
        raise SourceError(f"{name} is damaged or cut short: only {count} frames could be read")


def _decoded(path: Path, stream: av.VideoStream, packets: "_Packets", size_hw: tuple[int, int] | None) -> Frames:
    if described := pipeline(str(path.resolve()), size_hw):
        if (hardware := cv2.VideoCapture(described, cv2.CAP_GSTREAMER)).isOpened():
            return decode_in(hardware, packets, printable(path))
        log.warning("GStreamer cannot play %s, so the CPU decodes it, at its own size", printable(path))
    stream.codec_context.thread_type = "AUTO"
    stream.codec_context.thread_count = _decoder_threads(stream)
    return decode(stream, packets, printable(path))


def _decoder_threads(stream: av.VideoStream) -> int:
    """Enough to keep all cores detecting. Where one will do, more would cost a quarter more processor time."""
    cores, pixels = os.cpu_count() or 1, stream.codec_context.height * stream.codec_context.width
    return min(math.ceil(cores * pixels / PIXELS_PER_THREAD), cores + 1, MAX_DECODER_THREADS)


def _stated_s(container: InputContainer) -> float:
    """How long the header says that the file is; 0 where FFmpeg could only guess."""
    stream = container.streams.video[0]
    if container.format.name == "avi":  # FFmpeg scales an AVI's duration to what is left of the file
        return float(stream.frames * (stream.time_base or 0))
    if container.format.name.split(",")[0] in STATES_ITS_LENGTH:
        return (container.duration or 0) / av.time_base
    return 0.0


class _Packets:
    """The video's packets. Sound counts towards the time reached, since the stated length includes it."""

    def __init__(self, container: InputContainer) -> None:
        self._container = container
        self.reached_s = 0.0
        self.broken = False

    def __iter__(self) -> Iterator["av.Packet[Any]"]:
        video = self._container.streams.video[0]
        start_s = min(self._container.start_time or 0, 0) / av.time_base
        # Matroska's length includes the sound's lead-in, which is about one packet.
        matroska, lead_in_s = self._container.format.name.startswith("matroska"), 0.0
        try:
            for packet in self._container.demux():
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    if matroska and isinstance(packet.stream, av.AudioStream):
                        lead_in_s = max(lead_in_s, float((packet.duration or 0) * packet.time_base))
                    end_s = float((stamp + (packet.duration or 0)) * packet.time_base) - start_s
                    self.reached_s = max(self.reached_s, end_s + lead_in_s)
                if packet.stream is video and packet.size:
                    self.broken |= packet.is_corrupt
                    yield packet
        except (av.FFmpegError, IndexError):  # the latter when damage reads as a new stream
            self.broken = True
        yield av.Packet()  # drains the decoder
