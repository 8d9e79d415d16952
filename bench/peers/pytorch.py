"""Bare networks in PyTorch at batch 1 and FP16, plain and as CUDA graphs, beside the paper's table."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from bench.parts import Table
from bench.peers.exports import DEFAULT_HW, PEERS, STRIP_HW, Bench, Call, releases, size, untrained
from vehicle_det.bench.paper import PAPER
from vehicle_det.infer.catalog import checkpoint_path, shipped_names
from vehicle_det.infer.detector import network_hw

GOAL, WARM_UP_CALLS = 2, 3
PLAIN, GRAPH = "plain", "graph"


class PeerNetwork(nn.Module):
    """With our graphs' input and output."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = untrained(name).model.eval().fuse(verbose=False)
        self.model.model[-1].export, self.model.model[-1].format = True, "onnx"  # it returns one tensor
        self.eval()

    def forward(self, bgr: Tensor) -> Tensor:
        x = bgr.to(next(self.parameters()).dtype).permute(0, 3, 1, 2) / 255
        return self.model(x).transpose(1, 2).float()


def measure(bench: Bench, device: str = "cuda") -> Table | str:
    if device == "cuda" and not torch.cuda.is_available():
        return "left out, as it needs a GPU"
    torch.backends.cudnn.benchmark = True
    calls = {}
    with torch.inference_mode():
        for name, network, shapes_hw in _networks(bench):
            network.to(device, torch.float16, memory_format=torch.channels_last)
            for hw in dict.fromkeys(shapes_hw):
                pixels = torch.randint(256, (1, *hw, 3), dtype=torch.uint8, device=device)
                calls |= {(name, size(hw), way): call for way, call in _calls(network, pixels)}
        fps = {key: 1e3 / ms for key, ms in bench.interleave(calls).items()}
    cells = {key: f"{rate:.0f}" for key, rate in fps.items()}
    rows = [(*key[:2], cells[key], cells.get((*key[:2], GRAPH), "")) for key in fps if key[2] == PLAIN]
    rows += [(f"{each.title}, in the paper", size(DEFAULT_HW), each.fps, "") for each in PAPER.models.values()]
    ours = max(rate for (name, shape, _), rate in fps.items() if name == "`fast`" and shape != size(DEFAULT_HW))
    ratio = ours / max(rate for (name, *_), rate in fps.items() if name in PEERS)
    return Table(
        ("Model", "Input", "Plain, FPS", "CUDA graph, FPS"),
        rows,
        f"`fast` at its own size is **{ratio:.2f} times** as fast as the fastest peer; the goal is {GOAL}."
        f" The paper's figures are from an {PAPER.gpu}. With {releases('torch', 'ultralytics')}.",
    )


def _networks(bench: Bench) -> Iterator[tuple[str, nn.Module, list[tuple[int, int]]]]:
    from vehicle_det.export.graph import Deployed
    from vehicle_det.model.blocks import fold_norms
    from vehicle_det.model.checkpoint import load_checkpoint
    from vehicle_det.model.odconv import make_static

    for name in shipped_names():
        checkpoint = load_checkpoint(checkpoint_path(name))
        make_static(checkpoint.network)
        fold_norms(checkpoint.network)  # as exporting does, and as the peers' `fuse` does
        own_hw = network_hw(checkpoint.spec, bench.frames[0].shape[:2])
        yield f"`{name}`", Deployed(checkpoint.network), [own_hw, DEFAULT_HW]
    for name in PEERS:
        # One for each shape, since a head keeps the grid of its last input, and a captured graph goes on reading it.
        yield from ((name, PeerNetwork(name), [hw]) for hw in (STRIP_HW, DEFAULT_HW))


def _calls(network: nn.Module, pixels: Tensor) -> Iterator[tuple[str, Call]]:
    if not pixels.is_cuda:
        yield PLAIN, lambda: network(pixels)
        return
    yield PLAIN, lambda: (network(pixels), torch.cuda.synchronize())
    side, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):  # a first run sets things up in ways that a capture forbids
        for _ in range(WARM_UP_CALLS):
            network(pixels)
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(graph):
        network(pixels)
    yield GRAPH, lambda: (graph.replay(), torch.cuda.synchronize())
