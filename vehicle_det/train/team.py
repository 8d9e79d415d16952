"""The processes of one run: one by default, several under `torchrun`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed


@dataclass(frozen=True, slots=True)
class Team:
    rank: int
    size: int
    device: torch.device

    @property
    def leads(self) -> bool:
        """Only the leader writes files and shows progress."""
        return self.rank == 0

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    def wait_for_all(self) -> None:
        if self.size > 1:
            distributed.barrier()

    def follow_leader(self, tensors: Sequence[Tensor]) -> None:
        if self.size > 1:
            for tensor in tensors:
                distributed.broadcast(tensor, 0)

    def mean(self, value: float) -> float:
        """Over the processes. With several, this waits for the GPU."""
        if self.size == 1:
            return value
        self.average([shared := torch.tensor([value], device=self.device)])
        return shared.item()

    def average(self, tensors: Sequence[Tensor]) -> None:
        """Replace each tensor by its mean over the processes, in one exchange."""
        if self.size == 1:
            return
        flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.size
        distributed.all_reduce(flat)
        for tensor, mean in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(mean.view_as(tensor))


@contextmanager
def join_team(device: torch.device) -> Iterator[Team]:
    launched = distributed.is_torchelastic_launched()
    if device.type == "cuda":
        # Pinned memory and the choice of precision go by the current GPU, which is otherwise the first.
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) if launched else device.index or 0)
        torch.cuda.set_device(device)
    if not launched:
        yield Team(0, 1, device)
        return
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size(), device)
    finally:
        distributed.destroy_process_group()
