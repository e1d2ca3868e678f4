"""Muon for the matrices inside a network, and AdamW for its other weights.

Muon follows the momentum of the gradient, with all its singular values set to about 1. The result is that of
`torch.optim.Muon` with `adjust_lr_fn="match_rms_adamw"`. That class works on one matrix at a time, on every
rank, and always in bf16, which most CPUs only emulate.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.tensor import DTensor, Replicate

from runkit.distributed import world

MOMENTUM = 0.95
_ITERATIONS, _COEFFICIENTS = 5, (3.4445, -4.7750, 2.0315)  # of Newton and Schulz's method
_ADAM_RMS = 0.2  # a usual size of Adam's update, so that the two have rates and decay on one scale
_VALUES_AT_ONCE = 2**25


class MuonAdamW(torch.optim.AdamW):
    """A group with `"muon": True` has one moment, "exp_avg". Muon's matrix products are in `dtype`."""

    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype, **settings: Any) -> None:
        super().__init__(groups, **settings)
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            if group.get("muon"):
                for weights in _batches(group["params"]):
                    self._step_matrices(weights, group["lr"], group["weight_decay"])
        super().step()
        return loss

    def _step_matrices(self, weights: Sequence[Any], lr: float, decay: float) -> None:
        directions = []
        for weight in weights:
            if not (state := self.state[weight]):
                state["exp_avg"] = torch.zeros_like(weight)
            state["exp_avg"].lerp_(weight.grad, 1 - MOMENTUM)
            direction = weight.grad.lerp_(state["exp_avg"], MOMENTUM).to(self.dtype)
            directions.append(direction.full_tensor() if isinstance(direction, DTensor) else direction)
            weight.grad = None  # so AdamW passes it by
        updates = _orthogonalize_together(torch.stack(directions))
        for weight, update in zip(weights, updates, strict=True):
            if isinstance(weight, DTensor):
                whole = DTensor.from_local(update, weight.device_mesh, [Replicate()], run_check=False)
                update = whole.redistribute(placements=weight.placements)
            weight.mul_(1 - lr * decay).add_(update, alpha=-lr * _ADAM_RMS * max(weight.shape) ** 0.5)


def orthogonalize(matrices: Tensor) -> Tensor:
    """[n, rows, columns]."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / x.norm(dim=(1, 2), keepdim=True).clamp(min=1e-7)
    a, b, c = _COEFFICIENTS
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.mT if tall else x


def _orthogonalize_together(matrices: Tensor) -> Tensor:
    """Every rank has the same matrices, and works on its share of them."""
    if (ranks := world.size()) == 1:
        return orthogonalize(matrices)
    filler = matrices.new_zeros(-len(matrices) % ranks, *matrices.shape[1:])
    shares = torch.cat([matrices, filler]).unflatten(0, (ranks, -1))
    dist.all_gather(list(shares.unbind()), orthogonalize(shares[world.rank()]).contiguous())
    return shares.flatten(0, 1)[: len(matrices)]


def _batches(weights: Sequence[Tensor]) -> Iterator[list[Tensor]]:
    """Weights of one shape, as many as keep every rank busy and the memory small."""
    by_shape = defaultdict(list)
    for weight in weights:
        if weight.grad is not None:
            by_shape[weight.shape].append(weight)
    for shape, alike in by_shape.items():
        size = world.size() * max(_VALUES_AT_ONCE // shape.numel() // world.size(), 1)
        for start in range(0, len(alike), size):
            yield alike[start : start + size]
