"""A camera on the network: RTSP, Motion JPEG over HTTP, or whatever else FFmpeg can receive."""

from dataclasses import replace

import av
from av.container import InputContainer

from vehicle_det.core.errors import SourceError
from vehicle_det.stream.sources.decoding import ANY_TITLE, DECODER_OPTIONS, decode
from vehicle_det.stream.sources.frames import Frames, RefusedError

OPEN_TIMEOUT_S = 3.0
# FFmpeg would otherwise study the stream for seconds, and then hand out those old frames.
QUICK_START = {"analyzeduration": "100000", "fpsprobesize": "0"}
RTSP_OPTIONS = {"rtsp_transport": "tcp", "allowed_media_types": "video", "probesize": "32"}
REAL_TIMESTAMPS = {"rtsp", "rtp", "sdp", "mpegts", "flv"}  # for other formats FFmpeg makes them up
REFUSALS = (av.HTTPUnauthorizedError, av.HTTPForbiddenError, av.ProtocolNotFoundError)


def receive(url: str, name: str, silence_s: float) -> Frames:
    """One connection's frames. It is given up after `silence_s` without data. `name` is the URL without secrets."""
    scheme, _, rest = url.partition(":")
    scheme = scheme.lower()
    options = DECODER_OPTIONS | QUICK_START | (RTSP_OPTIONS if scheme.startswith("rtsp") else {})
    timeout = (max(OPEN_TIMEOUT_S, silence_s), silence_s)
    try:
        with av.open(f"{scheme}:{rest}", options=options, timeout=timeout, **ANY_TITLE) as container:
            if scheme.startswith("http") and container.duration:
                raise RefusedError(f"{name} is a recording, not a live stream; download it first")
            yield from _frames(container, name)
    except av.FFmpegError as error:  # not chained, and not printed whole: it holds the URL
        cause = "it timed out" if isinstance(error, av.ExitError) else error.strerror
        raise (RefusedError if isinstance(error, REFUSALS) else SourceError)(f"cannot read {name}: {cause}") from None


def _frames(container: InputContainer, name: str) -> Frames:
    if not container.streams.video or container.streams.video[0].codec_context is None:
        raise RefusedError(f"{name} holds no video that FFmpeg can decode")
    stream = container.streams.video[0]
    stream.codec_context.thread_type = "SLICE"  # a thread for each frame would hold back that many frames
    # Empty packets would drain the decoder of pictures from before the connection was lost.
    frames = decode(stream, (packet for packet in container.demux(stream) if packet.size), name)
    timed = container.format.name in REAL_TIMESTAMPS
    for frame in frames:
        yield frame if timed else replace(frame, time_s=None)
