"""A language model's head and its loss as one step, so that only a few rows of logits ever exist."""

from typing import Any

import torch
from torch import Tensor, nn

LOGITS_AT_ONCE = {"cpu": 2**24, "cuda": 2**27}  # values; at Qwen2's vocabulary, 110 and 880 rows
# The head's gradient is summed over all targets before the loss scale is known, so that cannot rescue it.
_FP16_HEADROOM = 64


class LossHead(nn.Module):
    """Stands where the head did, with its weight, so that a sharded weight is gathered for it."""

    def __init__(self, weight: nn.Parameter) -> None:
        super().__init__()
        self.weight = weight

    def forward(self, hidden: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """[N, D] and [N] -> the summed cross-entropy, and each label's own, which has no gradient."""
        device = hidden.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else hidden.dtype
        with torch.autocast(device, enabled=False):
            return _HeadLoss.apply(hidden.to(dtype), self.weight.to(dtype), labels, torch.is_grad_enabled())


class _HeadLoss(torch.autograd.Function):
    """The gradients are worked out while a chunk's logits are at hand, which spares computing them again."""

    @staticmethod
    def forward(
        ctx: Any, hidden: Tensor, weight: Tensor, labels: Tensor, training: bool
    ) -> tuple[Tensor, Tensor]:
        losses = hidden.new_empty(len(labels), dtype=torch.float32)
        to_hidden = torch.empty_like(hidden) if training and ctx.needs_input_grad[0] else None
        to_weight = torch.empty_like(weight) if training and ctx.needs_input_grad[1] else None
        ctx.headroom = _FP16_HEADROOM if weight.dtype == torch.float16 else 1
        step = max(LOGITS_AT_ONCE[hidden.device.type] // len(weight), 1)
        for start in range(0, len(labels), step):
            rows = slice(start, start + step)
            logits, right = (hidden[rows] @ weight.T).float(), labels[rows, None]
            logits -= logits.amax(1, keepdim=True)
            own = logits.gather(1, right)
            total = logits.exp_().sum(1, keepdim=True)
            losses[rows] = (total.log() - own)[:, 0]
            if to_hidden is None and to_weight is None:
                continue
            errors = logits.div_(total).scatter_add_(1, right, -torch.ones_like(own)).to(hidden.dtype)
            if to_hidden is not None:
                to_hidden[rows] = errors @ weight
            if to_weight is not None:
                to_weight.addmm_(errors.T, hidden[rows], beta=start > 0, alpha=1 / ctx.headroom)
        ctx.gradients = to_hidden, to_weight
        ctx.mark_non_differentiable(losses)
        return losses.sum(), losses

    @staticmethod
    def backward(ctx: Any, scale: Tensor, _: Tensor) -> tuple[Tensor | None, ...]:
        to_hidden, to_weight = ctx.gradients
        del ctx.gradients
        if to_hidden is not None:
            to_hidden.mul_(scale)
        if to_weight is not None:
            to_weight.mul_(scale * ctx.headroom)
        return to_hidden, to_weight, None, None
