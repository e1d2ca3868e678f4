"""Sequences laid end to end, and attention that stays inside each.

Every layer sees one flat list of T real positions, and on a GPU so does attention. Where that kernel cannot
run, sequences of like length are gathered into a few padded blocks, so that short poems never pay for the
square of a long row.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor

from rpgcm.model.kernels import Qkv, attention, flash_attention, has_flash, round_up

# A sequence joins a block only if it fills this much of the block's width.
_MIN_FILL = 0.8


@dataclass
class Packed:
    """All that the model sees."""

    inputs: Tensor  # [T, 3] piece, glyph and reading ids
    positions: Tensor  # [T]
    token_types: Tensor  # [T]
    lengths: list[int]  # of the sequences, in order; they add up to T


def unpack(flat: Tensor, real: Tensor) -> Tensor:
    """[T, ...] -> [B, L, ...], with zeros outside `real` [B, L]."""
    at = real.nonzero_static(size=len(flat)).unbind(1)  # `real` itself as an index would wait for its device
    return flat.new_zeros(*real.shape, *flat.shape[1:]).index_put(at, flat)


class PackedAttention:
    """The plan for one batch, shared by all layers."""

    def __init__(self, lengths: Sequence[int], heads: int, device: torch.device) -> None:
        self.lengths, self.heads, self.device = [length for length in lengths if length], heads, device

    def __call__(self, qkv: Qkv, dropout: float) -> Tensor:
        """[T, heads, head size] -> [T, heads * head size]."""
        if has_flash(qkv[0]):
            return flash_attention(qkv, self._starts, max(self.lengths), dropout)
        return self._blocks(qkv, dropout)

    @cached_property
    def _starts(self) -> Tensor:
        starts = torch.tensor(list(accumulate(self.lengths, initial=0)), dtype=torch.int32)
        return starts.to(self.device, non_blocking=True)

    @cached_property
    def _blocks(self) -> "_Blocks":
        return _Blocks(self.lengths, self.heads, self.device)


class _Blocks:
    """One gather both pads the sequences and puts each head's positions together."""

    def __init__(self, lengths: Sequence[int], heads: int, device: torch.device) -> None:
        starts = torch.tensor(list(accumulate(lengths, initial=0)))
        blocks: list[list[int]] = []
        for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
            if not blocks or round_up(lengths[index]) < _MIN_FILL * round_up(lengths[blocks[-1][0]]):
                blocks.append([])
            blocks[-1].append(index)

        self.shapes = [torch.Size([len(block), heads, round_up(lengths[block[0]])]) for block in blocks]
        self.masks: list[Tensor | None] = []
        sources, reals = [], []
        for block, (_, _, width) in zip(blocks, self.shapes, strict=True):
            real = torch.arange(width) < torch.tensor([lengths[i] for i in block])[:, None]
            positions = torch.where(real, starts[block, None] + torch.arange(width), 0)
            sources.append((positions[:, None] * heads + torch.arange(heads)[:, None]).flatten())
            reals.append(real[:, None].expand(-1, heads, -1).flatten())
            self.masks.append(None if real.all() else real.to(device, non_blocking=True))
        source, slots = torch.cat(sources), torch.cat(reals).nonzero()[:, 0]
        self.source = source.to(device, non_blocking=True)
        self.slot = torch.empty_like(slots).index_copy_(0, source[slots], slots).to(device, non_blocking=True)

    def __call__(self, qkv: Qkv, dropout: float) -> Tensor:
        blocks = zip(*map(self._pad, qkv), strict=True)
        outputs = [
            attention(block, mask, dropout).flatten(0, 2)
            for block, mask in zip(blocks, self.masks, strict=True)
        ]
        return _Unpad.apply(torch.cat(outputs), self.slot).view(len(qkv[0]), -1)

    def _pad(self, x: Tensor) -> list[Tensor]:
        padded = _Pad.apply(x.flatten(0, 1), self.source, self.slot).split([s.numel() for s in self.shapes])
        return [block.unflatten(0, shape) for block, shape in zip(padded, self.shapes, strict=True)]


# Autograd would scatter-add in the backward pass of a gather. No position is read twice, bar the padding,
# whose gradient is zero, so plain copies do.
class _Pad(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, flat: Tensor, source: Tensor, slot: Tensor) -> Tensor:
        ctx.slot = slot
        return flat.index_select(0, source)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient.index_select(0, ctx.slot), None, None


class _Unpad(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, padded: Tensor, slot: Tensor) -> Tensor:
        ctx.slot, ctx.shape = slot, padded.shape
        return padded.index_select(0, slot)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.new_zeros(ctx.shape).index_copy_(0, ctx.slot, gradient), None
