"""What every Lightning module here shares: AdamW with warm-up and decay, clipping, and metric sums."""

from dataclasses import dataclass
from typing import Any

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler

from runkit.meters import Meters


@dataclass(frozen=True)
class Optimization:
    lr: float
    weight_decay: float = 0.01
    betas: tuple[float, float] = (0.9, 0.98)
    warmup: float = 0.05  # share of the steps over which the rate rises; it then falls linearly to zero
    clip: float = 1.0  # largest gradient norm; 0 for no limit

    def lr_factor(self, step: int, steps: int) -> float:
        rising = max(round(self.warmup * steps), 1)
        return min((step + 1) / rising, (steps - step) / max(steps - rising + 1, 1))


class TrainingModule(LightningModule):
    """Steps add to `self.meters`, and the `Reporter` callback logs the means."""

    def __init__(self, optimization: Optimization) -> None:
        super().__init__()
        self.optimization = optimization
        self.meters = Meters()

    def configure_optimizers(self) -> OptimizerLRScheduler:
        settings, steps = self.optimization, self.trainer.max_steps
        trained = [p for p in self.parameters() if p.requires_grad]
        optimizer = torch.optim.AdamW(
            [
                {"params": [p for p in trained if p.ndim > 1], "weight_decay": settings.weight_decay},
                {"params": [p for p in trained if p.ndim <= 1], "weight_decay": 0.0},
            ],
            lr=settings.lr,
            betas=settings.betas,
            # A fused step would undo fp16's loss scale itself, after clipping had seen scaled gradients.
            fused=self.trainer.precision != "16-mixed",
        )
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: settings.lr_factor(step, steps))
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def on_train_start(self) -> None:
        """A checkpoint brings back Adam's moments. The settings are this run's, which may have changed."""
        settings, schedule = self.optimization, self.trainer.lr_scheduler_configs[0].scheduler
        lr = settings.lr * settings.lr_factor(self.global_step, self.trainer.max_steps)
        groups = self.trainer.optimizers[0].param_groups
        for group, decay in zip(groups, (settings.weight_decay, 0.0), strict=True):
            group.update(lr=lr, betas=settings.betas, weight_decay=decay)
        schedule.base_lrs = [settings.lr] * len(groups)

    def configure_gradient_clipping(self, optimizer: torch.optim.Optimizer, *_: Any, **__: Any) -> None:
        norm = torch.nn.utils.clip_grad_norm_(
            self.parameters(), self.optimization.clip or torch.inf, foreach=True
        )
        # fp16 overflows now and then by design, and the step is skipped.
        self.meters.add("optimizer/gradient_norm", norm.nan_to_num(posinf=0))
