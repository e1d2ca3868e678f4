"""Attention and dropout, each by the fastest route for its device. The results are PyTorch's."""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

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
    if not (qkv[0].is_cpu and qkv[0].requires_grad):
        mask = None if real is None else real[:, None, None]
        return F.scaled_dot_product_attention(*qkv, attn_mask=mask, dropout_p=dropout_p)
    # On a CPU, two plain matrix products train at least twice as fast in bf16 as the fused kernel.
    batch, heads, length, head_size = qkv[0].shape
    query, key, value = (x.flatten(0, 1) for x in qkv)
    bias = query.new_zeros(batch, heads, 1, length)
    if real is not None:
        bias.masked_fill_(~real[:, None, None], -torch.inf)
    weights = torch.baddbmm(bias.flatten(0, 1), query, key.mT, alpha=head_size**-0.5).softmax(-1)
    return (dropout(weights, dropout_p) @ value).unflatten(0, (batch, heads))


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


def dropout(x: Tensor, p: float) -> Tensor:
    if not p:
        return x
    if not x.is_cpu or torch.compiler.is_compiling():
        return F.dropout(x, p)
    # The CPU's generator is serial, and F.dropout spends 64 of its bits on every element. 16 are enough.
    # NumPy's makes them twice as fast. PyTorch's seeds it, so a resume or a recomputation draws the same.
    words = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw(-(-x.numel() // 4))
    draws = torch.from_numpy(words.view(np.int16))[: x.numel()].view(x.shape)
    # Kept elements are those at or above the threshold. Clamping finds them without a slow bool tensor.
    threshold = min(max(round(p * 2**16), 1), 2**16 - 1) - 2**15
    kept = draws.clamp_(threshold - 1, threshold).sub_(threshold - 1)
    return x * kept.to(x.dtype).div_(1 - p)


class Dropout(nn.Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return dropout(x, self.p) if self.training else x
