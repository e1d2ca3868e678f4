"""Attention by the fastest route for its device. The results are PyTorch's."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from rpgcm.model.tiled_attention import tiled_attention

# Matrix and convolution libraries plan a kernel for every new shape, which can cost more than running it.
# Sizes that change from batch to batch are therefore rounded up to a multiple of this.
ROUNDING = 32

Qkv = tuple[Tensor, Tensor, Tensor]  # queries, keys and values


def round_up(size: int) -> int:
    return size + -size % ROUNDING


def pad_rows(x: Tensor) -> Tensor:
    """Add rows of zeros, up to a multiple of `ROUNDING`."""
    return torch.cat([x, x.new_zeros(-len(x) % ROUNDING, *x.shape[1:])])


def attention(qkv: Qkv, real: Tensor | None, dropout_p: float) -> Tensor:
    """Each is [B, heads, L, head size], as is the result. Keys outside `real` [B, L] are not seen."""
    if not (qkv[0].is_cpu and qkv[0].requires_grad) or torch.compiler.is_compiling():
        mask = None if real is None else real[:, None, None]
        return F.scaled_dot_product_attention(*qkv, attn_mask=mask, dropout_p=dropout_p)
    query, key, value = (x.flatten(0, 1) for x in qkv)
    bias = None
    if real is not None:
        bias = query.new_zeros(real.shape).masked_fill_(~real, -torch.inf)
        bias = bias.repeat_interleave(qkv[0].shape[1], dim=0)[:, None]
    return tiled_attention(query, key, value, bias, dropout_p).view_as(qkv[0])


def has_flash(query: Tensor) -> bool:
    """Whether `flash_attention` takes this input."""
    return (
        query.is_cuda
        and query.dtype in (torch.bfloat16, torch.float16)
        and query.shape[-1] in range(8, 129, 8)
        and _runs_flash(query.device)
    )


@cache
def _runs_flash(device: torch.device) -> bool:
    return torch.backends.cuda.is_flash_attention_available() and torch.cuda.get_device_capability(
        device
    ) >= (8, 0)


def flash_attention(qkv: Qkv, starts: Tensor, longest: int, dropout_p: float) -> Tensor:
    """[T, heads, head size] -> [T, heads * head size], for sequences that `starts` [n + 1] bounds."""
    # The operator behind torch.nn.attention.varlen, whose own function has no dropout.
    flash = torch.ops.aten._flash_attention_forward
    return flash(*qkv, starts, starts, longest, longest, dropout_p, False, False)[0].flatten(1)
