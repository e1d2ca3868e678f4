"""What every Lightning module here shares: AdamW with warm-up and decay, clipping, and metric sums."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import torch
from lightning import LightningModule
from torch import Tensor, nn

from runkit.distributed.strategies import Resumable
from runkit.train.meters import Meters


@dataclass(frozen=True)
class Optimization:
    lr: float
    weight_decay: float = 0.01
    betas: tuple[float, float] = (0.9, 0.98)
    warmup: float = 0.05  # share of the steps over which the rate rises; it then falls to zero
    clip: float = 1.0  # largest gradient norm; 0 for no limit
    schedule: str = "linear"  # or "cosine"

    def lr_factor(self, step: int, steps: int) -> float:
        rising = max(round(self.warmup * steps), 1)
        left = min((steps - step) / max(steps - rising + 1, 1), 1)
        return min(
            (step + 1) / rising, (1 - math.cos(math.pi * left)) / 2 if self.schedule == "cosine" else left
        )


class TrainingModule(LightningModule):
    """Steps add to `self.meters`, and the `Reporter` callback logs the means.

    The gradient is that of the mean of `training_step`'s losses over a step's micro-batches on all ranks.
    Every rank must call the same submodules in the same order, and give every trained weight a gradient.
    """

    def __init__(self, optimization: Optimization) -> None:
        super().__init__()
        self.optimization = optimization
        self.meters = Meters()

    def blocks(self) -> Sequence[nn.Module]:
        """The submodules whose sharded weights are gathered as one. Inside a frozen one, ranks may differ."""
        return ()

    def peak_lr(self, name: str) -> float:
        """The learning rate of the weight with this name, once it has warmed up."""
        return self.optimization.lr

    def score_outputs(self, outputs: list[Any]) -> dict[str, float]:
        """Metrics from all that the ranks added to `meters.outputs` in one validation."""
        raise NotImplementedError

    def configure_optimizers(self) -> torch.optim.Optimizer:
        settings = self.optimization
        groups: dict[tuple[float, float], list[nn.Parameter]] = {}
        for name, weight in self.named_parameters():
            if weight.requires_grad:
                # A weight that ZeRO-3 has already divided has lost its own shape.
                decay = settings.weight_decay if len(getattr(weight, "ds_shape", weight.shape)) > 1 else 0.0
                groups.setdefault((self.peak_lr(name), decay), []).append(weight)
        return torch.optim.AdamW(
            [
                {"params": groups[lr, decay], "peak_lr": lr, "weight_decay": decay}
                for lr, decay in sorted(groups, reverse=True)
            ],
            lr=settings.lr,
            betas=settings.betas,
            # A fused step would undo fp16's loss scale itself, after clipping had seen scaled gradients.
            fused=self.trainer.precision != "16-mixed",
        )

    def on_train_batch_start(self, batch: Any, batch_index: int) -> None:
        """The rate is a function of the step, so a checkpoint holds no schedule."""
        factor = self.optimization.lr_factor(self.global_step, self.trainer.max_steps)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = group["peak_lr"] * factor

    def configure_gradient_clipping(self, optimizer: torch.optim.Optimizer, *_: Any, **__: Any) -> None:
        if (norm := cast(Resumable, self.trainer.strategy).clip(self.optimization.clip)) is not None:
            self.record_gradient_norm(norm)

    def record_gradient_norm(self, norm: Tensor) -> None:
        if self.trainer.precision == "16-mixed":  # which overflows now and then by design, and skips the step
            norm = norm.nan_to_num(posinf=0)
        self.meters.add("optimizer/gradient_norm", norm)
