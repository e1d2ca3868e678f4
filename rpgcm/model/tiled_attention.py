"""Attention for training on a CPU, a few heads at a time, so that their scores stay in the cache.

PyTorch's fused kernel has no dropout there, and in bf16 it takes twice as long as plain matrix products.

Shapes: H heads of all sequences, L positions, E head size.
"""

from typing import Any

import torch
from torch import Tensor

from rpgcm.model.dropout import Masks

_SCORES_PER_THREAD = 2**19


def tiled_attention(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, p: float) -> Tensor:
    """Each is [H, L, E], as is the result. `bias` [H, 1, L] is added to the scores, and `p` is dropout's."""
    heads, length, _ = query.shape
    size = torch.get_num_threads() * max(_SCORES_PER_THREAD // length**2, 1)
    tiles = [slice(start, start + size) for start in range(0, heads, size)]
    return _TiledAttention.apply(query, key, value, bias, p, tiles)


class _TiledAttention(torch.autograd.Function):
    """It keeps the weights and a byte of mask for each. Autograd would keep three floats."""

    @staticmethod
    def forward(
        ctx: Any, query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, p: float, tiles: list[slice]
    ) -> Tensor:
        scale, masks = query.shape[-1] ** -0.5, Masks(p) if p else None
        output, scratch = torch.empty_like(value), _scratch(query, tiles)
        saved: list[Tensor | None] = []
        for tile in tiles:
            scores = scratch[: len(query[tile])]
            _product(query[tile], key[tile].mT, scale, scores)
            if bias is not None:
                scores += bias[tile]
            weights, kept = scores.softmax(-1), masks.draw(scores.shape) if masks else None
            dropped = weights if kept is None else scores.copy_(kept).mul_(weights)
            _product(dropped, value[tile], 1 / (1 - p), output[tile])
            saved += [weights, kept]
        ctx.p, ctx.tiles = p, tiles
        ctx.save_for_backward(query, key, value, *saved)
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None, None]:
        if torch.is_grad_enabled():
            raise NotImplementedError("attention has no second derivative, so create_graph must be false")
        query, key, value, *saved = ctx.saved_tensors
        scale, rescale = query.shape[-1] ** -0.5, 1 / (1 - ctx.p)
        for_query, for_key, for_value = map(torch.empty_like, (query, key, value))
        scratch, mask_scratch = _scratch(query, ctx.tiles), _scratch(query, ctx.tiles)
        for tile, weights, kept in zip(ctx.tiles, saved[::2], saved[1::2], strict=True):
            for_weights, dropped = scratch[: len(weights)], weights
            _product(gradient[tile], value[tile].mT, rescale, for_weights)
            if kept is not None:
                mask = mask_scratch[: len(weights)].copy_(kept)
                for_weights *= mask
                dropped = mask.mul_(weights)
            _product(dropped.mT, gradient[tile], rescale, for_value[tile])
            # Autograd's own kernel, which works in fp32. Written out in bf16, it has twice the error.
            for_scores = torch._softmax_backward_data(for_weights, weights, -1, weights.dtype)
            _product(for_scores, key[tile], scale, for_query[tile])
            _product(for_scores.mT, query[tile], scale, for_key[tile])
        return for_query, for_key, for_value, None, None, None


def _scratch(query: Tensor, tiles: list[slice]) -> Tensor:
    heads, length, _ = query[tiles[0]].shape
    return query.new_empty(heads, length, length)


def _product(left: Tensor, right: Tensor, scale: float, out: Tensor) -> None:
    torch.baddbmm(out, left, right, beta=0, alpha=scale, out=out)
