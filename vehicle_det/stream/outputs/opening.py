"""From the `[outputs]` table to sinks. Each output's library is imported only when that output is on."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import quote

import msgspec

from vehicle_det.core.errors import ConfigError, OutputError
from vehicle_det.stream.outputs.config import Outputs, Rotating
from vehicle_det.stream.outputs.jsonl import JsonLines, JsonPipe
from vehicle_det.stream.outputs.recorder import Recorder, path_of
from vehicle_det.stream.record import Sink

_LIBRARIES = {"can": "can", "mqtt": "paho", "mcap": "mcap", "http": "prometheus_client"}  # by extra


def open_sinks(
    outputs: Outputs,
    cameras: Mapping[str, float],
    classes: Sequence[str],
    overwrite: bool,
    dropped: Callable[[], Mapping[str, int]],
    *,
    live: bool = False,
) -> dict[str, Sink]:
    """A sink for each output that is on, by its key. If any cannot work, none is left open and no file is made.

    `cameras` gives each camera's frames/s, and `dropped` the results that each output has dropped so far.
    Set `live` when the sources are cameras or streams. A restart then records beside a file that exists instead of
    refusing, and CAN, MQTT and HTTP report a result that has aged in their queue as blind.
    """
    _check_paths(outputs)
    sinks: dict[str, Sink] = {}
    with _naming_extras(), ExitStack() as undo:
        if outputs.jsonl:
            sinks["jsonl"] = _jsonl(outputs.jsonl, overwrite, live)
        if outputs.video:
            sinks["video"] = _video(outputs.video, cameras, overwrite, live)
        if outputs.mcap:
            from vehicle_det.stream.outputs.mcap_file import Mcap

            sinks["mcap"] = Recorder(outputs.mcap, Mcap, overwrite, live)
        if outputs.http:
            from vehicle_det.stream.outputs.http_server import HttpSink

            sinks["http"] = HttpSink(outputs.http, cameras, classes, dropped, live)
            undo.callback(sinks["http"].close)
        if outputs.can:
            from vehicle_det.stream.outputs.can_bus import CanSink

            sinks["can"] = CanSink(outputs.can, list(cameras), classes, live)
            undo.callback(sinks["can"].close)
        if outputs.mqtt:
            from vehicle_det.stream.outputs.mqtt import MqttSink

            sinks["mqtt"] = MqttSink(outputs.mqtt, live)
        undo.pop_all()
    return sinks


def video_paths(path: Path, cameras: Sequence[str]) -> dict[str, Path]:
    """One camera's video has the name given. With several, each adds its own: `out-front.mp4`."""
    if len(cameras) == 1:
        return {cameras[0]: path}
    return {name: path.with_name(f"{path.stem}-{quote(name, safe='')}{path.suffix}") for name in cameras}


def _jsonl(target: str | Rotating, overwrite: bool, live: bool) -> Sink:
    path = path_of(target)
    if target in ("-", "/dev/stdout"):
        return JsonPipe(None)
    if path.is_fifo() or path.is_char_device():
        return JsonPipe(path)
    return Recorder(target, JsonLines, overwrite, live)


def _video(target: str | Rotating, cameras: Mapping[str, float], overwrite: bool, live: bool) -> Sink:
    from vehicle_det.stream.outputs.video import PerCamera, Video, check_container

    check_container(path_of(target))
    recorders = {}
    for name, path in video_paths(path_of(target), list(cameras)).items():
        own: str | Rotating = str(path)
        if isinstance(target, Rotating):
            own = msgspec.structs.replace(target, path=own, cap_mb=target.cap_mb and target.cap_mb / len(cameras))
        recorders[name] = Recorder(own, partial(Video, fps=cameras[name]), overwrite, live)
    return PerCamera(recorders)


def _check_paths(outputs: Outputs) -> None:
    seen: dict[Path, str] = {}
    for key in ("jsonl", "video", "mcap"):
        target = getattr(outputs, key)
        if target is None or (key, target) == ("jsonl", "-"):
            continue
        text = target.path if isinstance(target, Rotating) else target
        if text in ("", "-") or text.endswith("/") or "\0" in text:
            raise ConfigError(f"the {key} output needs a file's name, not {text!r}")
        path = path_of(target).resolve()
        if seen.setdefault(path, key) != key:
            raise ConfigError(f"the {seen[path]} and {key} outputs both name {text}")


@contextmanager
def _naming_extras() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        for extra, library in _LIBRARIES.items():
            if (error.name or "").partition(".")[0] == library:
                raise OutputError(f"the {extra} output needs its extra: pip install 'vehicle-det[{extra}]'") from error
        raise
