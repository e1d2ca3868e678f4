"""Attention and dropout, each by the fastest route for its device. The results are PyTorch's."""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Matrix and convolution libraries plan a kernel for every new shape, which can cost more than running it.
# Sizes that change from batch to batch are therefore rounded up to a multiple of this.
ROUNDING = 32


def round_up(size: int) -> int:
    return size + -size % ROUNDING


def pad_rows(x: Tensor) -> Tensor:
    """Add rows of zeros, up to a multiple of `ROUNDING`."""
    return torch.cat([x, x.new_zeros(-len(x) % ROUNDING, *x.shape[1:])])


def attention(qkv: Tensor, real: Tensor | None, dropout_p: float) -> Tensor:
    """[B, L, 3, heads, head size] -> [B, L, heads * head size]. Keys outside `real` [B, L] are not seen."""
    batch, length, _, heads, head_size = qkv.shape
    by_head = qkv.permute(2, 0, 3, 1, 4)
    if qkv.is_cpu and qkv.requires_grad:
        # On a CPU, two plain matrix products train at least twice as fast in bf16 as the fused kernel.
        query, key, value = by_head.flatten(1, 2).unbind()
        bias = qkv.new_zeros(batch, heads, 1, length)
        if real is not None:
            bias.masked_fill_(~real[:, None, None], -torch.inf)
        weights = torch.baddbmm(bias.flatten(0, 1), query, key.mT, alpha=head_size**-0.5).softmax(-1)
        output = (dropout(weights, dropout_p) @ value).unflatten(0, (batch, heads))
    else:
        mask = None if real is None else real[:, None, None]
        query, key, value = by_head.unbind()
        output = F.scaled_dot_product_attention(query, key, value, attn_mask=mask, dropout_p=dropout_p)
    return output.transpose(1, 2).flatten(2)


def has_flash(qkv: Tensor) -> bool:
    """Whether `flash_attention` takes this input."""
    return (
        qkv.is_cuda
        and qkv.dtype in (torch.bfloat16, torch.float16)
        and qkv.shape[-1] in range(8, 129, 8)
        and _runs_flash(qkv.device)
    )


@cache
def _runs_flash(device: torch.device) -> bool:
    return torch.backends.cuda.is_flash_attention_available() and torch.cuda.get_device_capability(
        device
    ) >= (8, 0)


def flash_attention(qkv: Tensor, starts: Tensor, longest: int, dropout_p: float) -> Tensor:
    """[T, 3, heads, head size] -> [T, heads * head size], for sequences that `starts` [n + 1] bounds."""
    query, key, value = qkv.unbind(1)
    # The operator behind torch.nn.attention.varlen, whose own function has no dropout.
    flash = torch.ops.aten._flash_attention_forward
    return flash(query, key, value, starts, starts, longest, longest, dropout_p, False, False)[0].flatten(1)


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
