"""Mixed faults against a real RTSP server on loopback: python -m bench.daemon_faults [COUNT]."""

import logging
import random
import time
from collections import defaultdict
from statistics import median

import typer

from tests.stream.rig import Heard, build, serving, wait_until
from tests.stream.rtsp_camera import NEEDS, RtspCamera, age_s, is_installed
from vehicle_det.stream.config import CameraConfig, Config, DetectorConfig
from vehicle_det.stream.sources.opening import open_sources

LIMIT_S = 0.5
FAULTS = ("kill", "stall", "refuse", "resize", "freeze", "loop", "cover")
SIZES = ((320, 240), (640, 360), (480, 272))


def inflict(fault: str, camera: RtspCamera, rng: random.Random) -> None:
    """Returns when the camera is whole again."""
    if fault == "stall":
        camera.stall()
        time.sleep(rng.uniform(0.6, 2.0))
        camera.resume()
    elif fault in ("freeze", "loop", "cover"):
        camera.show(fault)
        time.sleep(rng.uniform(0.8, 1.4))
        camera.show("live")
    else:
        camera.kill()
        time.sleep(1.5 if fault == "refuse" else 0)
        camera.start(*(rng.choice(SIZES[1:]) if fault == "resize" else SIZES[0]))


def main(count: int = typer.Argument(200)) -> None:
    if not is_installed():
        raise SystemExit(f"this needs {NEEDS}")
    logging.disable()
    rng, faults, log = random.Random(0), [], []  # the log holds when each record came, and an ok picture's age
    heard = Heard(lambda result: log.append((time.monotonic(), None if result.record.reason else age_s(result.bgr))))

    def has_recovered() -> bool:
        if camera.revive():
            faults[-1] = (*faults[-1][:2], time.monotonic())
        at_s, age = log[-1]
        return age is not None and at_s - age > faults[-1][2]

    with RtspCamera() as camera:
        config = Config(detector=DetectorConfig(threads=1), cameras=(CameraConfig(source=camera.url),))
        with serving(build(open_sources(config)[1], sinks={"bench": heard}, config=config)):
            camera.start()
            for index in range(count):
                heard.next(rng.randrange(12, 24), status="ok")
                start_s = time.monotonic()
                inflict(fault := rng.choice(FAULTS) if index >= len(FAULTS) else FAULTS[index], camera, rng)
                faults.append((fault, start_s, time.monotonic()))
                wait_until(has_recovered)
    report(faults, log)


def report(faults: list[tuple[str, float, float]], log: list[tuple[float, float | None]]) -> None:
    noticed, recovered = defaultdict(list), defaultdict(list)
    for fault, start_s, end_s in faults:
        back_s = next(at_s for at_s, age in log if age is not None and at_s - age > end_s)
        blind_s = next((at_s for at_s, age in log if age is None and at_s > start_s), back_s)
        noticed[fault].append(min(blind_s, back_s) - start_s)
        recovered[fault].append(back_s - end_s)
    print(f"fault   count  blind after, s  ok again after, s   (median / worst; target {LIMIT_S})")
    for fault, delays in noticed.items():
        columns = (f"{median(times):.2f} / {max(times):.2f}" for times in (delays, recovered[fault]))
        print(f"{fault:8}{len(delays):5}", *(f"{column:>15}" for column in columns))
    ages = [(at_s, age) for at_s, age in log if age is not None]
    old = [at_s for at_s, age in ages if age > LIMIT_S]
    wrong = [at_s for at_s in old if not any(0 <= at_s - start_s <= LIMIT_S for _, start_s, _ in faults)]
    print(f"{len(faults)} faults, no crash; ok records for an old picture: {len(wrong)} of {len(ages)} (target 0)")
    print(f"From the server's painting to the output: {median(age for _, age in ages) * 1e3:.0f} ms at the median")


if __name__ == "__main__":
    typer.run(main)
