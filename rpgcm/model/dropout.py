"""Dropout, with masks that a CPU draws several times faster than PyTorch's."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Masks:
    """The CPU's generator is serial, and F.dropout spends 64 of its bits on every element. 16 are enough.

    NumPy's makes them twice as fast. PyTorch's seeds it, so a resume or a recomputation draws the same.
    """

    def __init__(self, p: float) -> None:
        self.bits = np.random.SFC64(int(torch.randint(2**62, ())))
        self.threshold = np.uint16(min(max(round(p * 2**16), 1), 2**16 - 1))

    def draw(self, shape: torch.Size) -> Tensor:
        """1 for an element that is kept. These are bytes, which become floats faster than bools do."""
        count = shape.numel()
        draws = self.bits.random_raw(-(-count // 4)).view(np.uint16)[:count]
        return torch.from_numpy((draws >= self.threshold).view(np.uint8)).view(shape)


def dropout(x: Tensor, p: float) -> Tensor:
    if not p:
        return x
    if not x.is_cpu or torch.compiler.is_compiling():
        return F.dropout(x, p)
    return x * Masks(p).draw(x.shape).to(x.dtype).div_(1 - p)


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p) if self.training else x
