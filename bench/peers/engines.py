"""TensorRT. The peers get Ultralytics' own engines, and also our builder and runner with its CUDA graph."""

from importlib.util import find_spec
from pathlib import Path

from bench.parts import Table
from bench.peers.cpu import BARE, WHOLE, our_calls, side_by_side
from bench.peers.exports import DEFAULT_HW, PEERS, STRIP_HW, Bench, Call, cached, exported, predictor, size
from vehicle_det.core.spec import ROAD_CLASSES, ModelSpec
from vehicle_det.infer import board
from vehicle_det.infer.backend import INPUT_NAME, OUTPUT_NAME
from vehicle_det.infer.model_file import ModelFile
from vehicle_det.infer.tensorrt.builder import build
from vehicle_det.infer.tensorrt.cuda import load_provider
from vehicle_det.infer.tensorrt.library import load_library
from vehicle_det.infer.tensorrt.runner import EngineRunner

SET_UPS = [*((name, STRIP_HW, 16) for name in PEERS), (PEERS[0], DEFAULT_HW, 16), (PEERS[0], DEFAULT_HW, 32)]


def measure(bench: Bench) -> Table | str:
    if not (find_spec("tensorrt") and (board.is_jetson() or board.has_desktop_gpu())):
        return "left out, as it needs TensorRT and a GPU"
    calls, labels = our_calls(bench, "tensorrt")
    for name, hw, bits in SET_UPS:
        label = f"{name}, {'default export: ' * (bits == 32)}{size(hw)}, FP{bits}"
        calls[label, BARE] = _bare(name, hw, bits)
        calls[label, WHOLE] = bench.on_frames(predictor(exported(name, hw, "engine", quantize=bits, device=0), hw))
    times = bench.interleave(calls)
    best = min((key for key in times if key[1] == BARE and key[0] not in labels.values()), key=times.__getitem__)
    return side_by_side(
        times,
        f"The whole call of `fast` is **{times[best] / times[labels['fast'], WHOLE]:.2f} times** as fast as the fastest"
        f" bare network ({best[0]}). On {bench.about_frames}, with TensorRT {load_library().version}.",
    )


def _bare(name: str, hw: tuple[int, int], bits: int) -> Call:
    library, provider, stem = load_library(), load_provider("bindings"), f"{name}-{size(hw)}-fp{bits}"
    path = cached(f"{stem}-pixels.onnx", lambda out: _export_on_our_terms(name, hw, bits, out))
    spec = ModelSpec(name=name, classes=ROAD_CLASSES, long_side=max(hw), parameters=0, precision=f"fp{bits}")
    plan = cached(
        f"{stem}-{library.version}-{provider.find_gpu().name}.plan",
        lambda out: out.write_bytes(build(library, ModelFile(path, path.read_bytes(), spec), hw).plan),
    )
    return EngineRunner(library, provider, plan.read_bytes(), hw).run


def _export_on_our_terms(name: str, hw: tuple[int, int], bits: int, out: Path) -> None:
    """uint8 pixels in and candidates out, so that both sides copy as little."""
    import torch

    from bench.peers.pytorch import PeerNetwork

    network = PeerNetwork(name).to(torch.float16 if bits == 16 else torch.float32)
    pixels = torch.zeros(1, *hw, 3, dtype=torch.uint8)
    names = {"input_names": [INPUT_NAME], "output_names": [OUTPUT_NAME]}
    torch.onnx.export(network, (pixels,), out, **names, opset_version=17, dynamo=False)
