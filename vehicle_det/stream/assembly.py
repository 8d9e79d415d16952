"""From a config to a daemon. All that can be wrong is found before any output is touched."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from vehicle_det.infer.detector import Detector, default_threads
from vehicle_det.stream.config import Config
from vehicle_det.stream.daemon import Daemon
from vehicle_det.stream.eye import Eye
from vehicle_det.stream.health import Health
from vehicle_det.stream.outlet import Outlet
from vehicle_det.stream.outputs.opening import open_sinks
from vehicle_det.stream.perception.perceiver import Perceiver
from vehicle_det.stream.record import Result, Sink
from vehicle_det.stream.replay import Lanes, replay
from vehicle_det.stream.reporter import Reporter
from vehicle_det.stream.sources.frames import Live, Recording
from vehicle_det.stream.watch import Watch

log = logging.getLogger(__name__)

SLIDESHOW_FPS = 2.0  # at which unrelated pictures play in an annotated video


def assemble(
    config: Config,
    sources: Sequence[Recording | Live],
    *,
    overwrite: bool = False,
    extra_sinks: Mapping[str, Sink] | None = None,
    open_detector: Callable[..., Detector] = Detector,
) -> Daemon:
    """`sources` has one entry for each of the config's cameras."""
    daemon, settings = Daemon(), config.detector
    live_count = sum(isinstance(source, Live) for source in sources)
    threads = settings.threads or default_threads()

    def new_eye(min_score: float | None) -> Eye:
        # A detector to each live camera, so that a slow frame or an engine build holds up no other.
        own_threads = max(1, threads // len(sources)) if live_count else 1
        options = {"threads": own_threads, "min_score": min_score, "backend": settings.backend, "cuda": settings.cuda}
        daemon.eyes.append(eye := Eye(open_detector(settings.model, **options)))
        return eye

    def publish(result: Result, wait: bool) -> None:
        for outlet in daemon.outlets:
            outlet.put(result, wait)

    spare = [new_eye(settings.min_score)]
    detector = spare[0].detector
    perceivers = [
        Perceiver(camera.perception, detector.classes, detector.min_score, sequential=source.fps is not None)
        for camera, source in zip(config.cameras, sources, strict=True)
    ]
    detector.min_score = min(perceiver.detector_min_score for perceiver in perceivers)
    another_eye = partial(new_eye, detector.min_score)
    spare += [another_eye() for _ in range(live_count - (live_count == len(sources)))]

    rates = {name: source.fps or SLIDESHOW_FPS for name, source in zip(config.camera_names(), sources, strict=True)}
    dropped = partial(dropped_by_output, daemon)
    sinks = open_sinks(config.outputs, rates, detector.classes, overwrite, dropped, live=live_count > 0)
    daemon.outlets += [Outlet(name, sink) for name, sink in {**sinks, **(extra_sinks or {})}.items()]

    lane_count = threads if detector.backend == "onnxruntime" and not live_count else 1
    lanes = Lanes(spare[0], another_eye, lane_count)
    for name, camera, source, perceiver in zip(rates, config.cameras, sources, perceivers, strict=True):
        health = Health(camera.check_lens, camera.check_frozen and source.fps is not None)
        reporter = Reporter(name, perceiver, partial(publish, wait=isinstance(source, Recording)))
        daemon.reporters.append(reporter)
        if isinstance(source, Live):
            daemon.watches.append(Watch(source, camera.max_age_s, health, spare.pop(), reporter))
        else:
            daemon.replays.append(partial(replay, source, health, lanes, reporter))
    log.info("Model %s on %s, %s", detector.spec.name, detector.backend, detector.spec.precision.upper())
    return daemon


def dropped_by_output(daemon: Daemon) -> dict[str, int]:
    return {outlet.name: outlet.dropped for outlet in daemon.outlets}
