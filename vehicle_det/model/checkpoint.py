"""Weights on disk: one safetensors file that describes itself, so that loading it runs no code."""

from dataclasses import dataclass
from pathlib import Path

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from vehicle_det.core.errors import ModelError
from vehicle_det.core.files import atomic_path
from vehicle_det.core.spec import METADATA_KEY, ModelSpec, decode_spec, encode_spec
from vehicle_det.model.architecture import Architecture
from vehicle_det.model.borrow import Loans, borrow, restore
from vehicle_det.model.network import Network


@dataclass(frozen=True, slots=True, eq=False)
class Checkpoint:
    spec: ModelSpec
    network: Network


def save_checkpoint(checkpoint: Checkpoint, path: Path, graph: Path | None = None) -> None:
    """With its `graph`, which must stay beside it, the file holds only what the graph does not."""
    tensors = {name: tensor.cpu() for name, tensor in checkpoint.network.state_dict().items()}
    architecture = msgspec.json.encode(checkpoint.network.architecture).decode()
    metadata = {METADATA_KEY: encode_spec(checkpoint.spec), "architecture": architecture}
    if graph:
        tensors, loans = borrow(tensors, graph)
        metadata["loans"] = msgspec.json.encode(loans).decode()
    with atomic_path(path) as scratch:
        scratch.write_bytes(save({name: tensor.contiguous() for name, tensor in tensors.items()}, metadata))


def load_checkpoint(path: Path) -> Checkpoint:
    """The network comes back on the CPU, in FP32 and in evaluation mode."""
    if path.suffix == ".onnx":
        raise ModelError(f"{path} is an exported file; name the run or the checkpoint that it was made from")
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            spec = decode_spec(metadata, path)
            network = Network(msgspec.json.decode(metadata["architecture"], type=Architecture), len(spec.classes))
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if "loans" in metadata:
            loans = msgspec.json.decode(metadata["loans"], type=Loans)
            if not (path.parent / loans.graph).is_file():
                raise ModelError(f"{path} keeps most of its weights in {loans.graph}, which must be in the same folder")
            tensors = restore(tensors, loans, path.parent, network.state_dict())
        network.load_state_dict(tensors)
    except (SafetensorError, msgspec.DecodeError, KeyError, RuntimeError) as error:
        raise ModelError(f"{path} is cut short or is not a vehicle-det checkpoint: {error}") from error
    return Checkpoint(spec, network.eval())
