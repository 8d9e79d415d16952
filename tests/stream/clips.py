"""Video files for tests."""

import av

from tests.stream.rig import moving


def write_clip(path, pictures=None, codec="libx264", fps=30, options=None, **container):
    pictures = [moving(index) for index in range(60)] if pictures is None else pictures
    with av.open(str(path), "w", **container) as output:
        stream = output.add_stream(codec, fps, options=options or {"g": "15"})
        context = stream.codec_context
        context.height, context.width = pictures[0].shape[:2]
        context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        context.thread_count = 1
        context.bit_rate = 0 if codec == "libx264" else 2_000_000
        for bgr in pictures:
            output.mux(stream.encode(av.VideoFrame.from_ndarray(bgr, "bgr24")))
        output.mux(stream.encode())
    return path


def read_clip(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="bgr24") for frame in container.decode(video=0)]
