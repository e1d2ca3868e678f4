"""The part of a tensor that one rank holds.

DDP, FSDP2 and ZeRO divide tensors differently, but under each a rank holds one run of a tensor's flattened
values. Checkpoints are written in those terms, and so load under any strategy on any number of ranks.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn
from torch.distributed.tensor import DTensor


@dataclass(frozen=True)
class Shard:
    shape: tuple[int, ...]  # of the whole tensor
    start: int  # where `values` begin in the flattened whole
    values: Tensor  # flat, and a view: writing to it changes the model or the optimizer
    replicated: bool = False  # every rank holds these same values

    @classmethod
    def of(cls, tensor: Tensor) -> Self:
        """For a tensor that every rank has whole, or that FSDP2 has divided by rows."""
        tensor = tensor.detach()
        if not isinstance(tensor, DTensor):
            return cls(tuple(tensor.shape), 0, tensor.view(-1), replicated=True)
        mesh = tensor.device_mesh
        rows = -(-len(tensor) // mesh.size())
        start = mesh.get_local_rank() * rows * tensor.shape[1:].numel()
        return cls(tuple(tensor.shape), start, tensor.to_local().view(-1))

    def share(self, rank: int, ranks: int) -> Self:
        """What this rank should write, so that the ranks write each value once and about equally much."""
        if not self.replicated:
            return self
        begin, end = (len(self.values) * r // ranks for r in (rank, rank + 1))
        return replace(self, start=self.start + begin, values=self.values[begin:end], replicated=False)


def allocate(weights: Iterable[nn.Parameter], dtype: torch.dtype | None = None) -> None:
    """Give host memory, with no values yet, to those on the meta device. Tied weights stay tied."""
    for weight in (weight for weight in weights if weight.is_meta):
        values = torch.zeros_like(weight, device="cpu", dtype=dtype)
        torch.utils.swap_tensors(weight, nn.Parameter(values, weight.requires_grad))


def buffer_shards(module: nn.Module) -> dict[str, Shard]:
    stored = module.state_dict().keys()
    return {name: Shard.of(buffer) for name, buffer in module.named_buffers() if name in stored}


def module_shards(module: nn.Module) -> dict[str, Shard]:
    """The weights and stored buffers, under their names in the module."""
    return buffer_shards(module) | {name: Shard.of(weight) for name, weight in module.named_parameters()}
