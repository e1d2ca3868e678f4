"""Rotary positions: dimension i of a head turns with dimension i + half, further at each position."""

from typing import Any

import torch
from torch import Tensor


def rotary_factors(positions: Tensor, head_size: int) -> Tensor:
    """[T] -> [2, T, 1, head size]: the cosines and the sines."""
    frequencies = 10_000 ** -(torch.arange(0, head_size, 2, device=positions.device) / head_size)
    angles = (positions[:, None, None] * frequencies).tile(2)
    return torch.stack([angles.cos(), angles.sin()])


def rotate(x: Tensor, rotation: Tensor) -> Tensor:
    """`x` is [T, heads, head size], and `rotation` is from `rotary_factors`."""
    return _Rotate.apply(x, rotation.to(x.dtype))


class _Rotate(torch.autograd.Function):
    """The gradient is turned back. Autograd would take four times as many passes over memory."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, rotation: Tensor) -> Tensor:
        ctx.save_for_backward(rotation)
        return _turn(x, rotation, 1)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _turn(gradient, ctx.saved_tensors[0], -1), None


def _turn(x: Tensor, rotation: Tensor, direction: int) -> Tensor:
    half = x.shape[-1] // 2
    turned, sines = x * rotation[0], rotation[1, ..., :half]
    turned[..., :half].addcmul_(x[..., half:], sines, value=-direction)
    turned[..., half:].addcmul_(x[..., :half], sines, value=direction)
    return turned
