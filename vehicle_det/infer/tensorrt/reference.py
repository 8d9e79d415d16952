"""Whether an engine computes what its ONNX file does. The reference is ONNX Runtime, on this machine's CPU."""

from contextlib import closing
from dataclasses import replace

from vehicle_det.core.errors import ModelError
from vehicle_det.core.letterbox import letterbox
from vehicle_det.infer.backend import Runner
from vehicle_det.infer.model_file import ModelFile
from vehicle_det.infer.onnx_runner import OnnxRunner
from vehicle_det.infer.parity import TOLERANCE, disagreement

MOMENTS_S = (0.0, 3.0, 7.0)  # of the demo's drive; several, so that an engine that repeats itself fails


def verify(runner: Runner, model: ModelFile) -> float:
    """The largest disagreement, if it is within the tolerance for the model's precision."""
    from vehicle_det.data.drive.render import render  # a start from a cached engine draws nothing
    from vehicle_det.data.drive.scenarios import demo_scene

    height, width = runner.pixels.shape[:2]
    scene = demo_scene()
    scene = replace(scene, camera=replace(scene.camera, width=width, height=height, focal_px=0.8 * width))
    gap = 0.0
    with closing(OnnxRunner(model.content, (height, width), threads=1)) as reference:
        for time_s in MOMENTS_S:
            letterbox(render(scene, time_s)[0], reference.pixels)
            runner.pixels[:] = reference.pixels
            gap = max(gap, disagreement(reference.run(), runner.run(), top_rows=model.spec.precision == "fp16"))
    if gap > (limit := TOLERANCE[model.spec.precision]):
        raise ModelError(
            f"the engine for {model.path} was refused: it disagrees with the CPU by {gap:.3f}, and the limit is"
            f" {limit}; if the model overflows in FP16, export it with --precision fp32"
        )
    return gap
