"""What every Lightning module here shares: the optimizer and its schedule, clipping, and metric sums."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import torch
from lightning import LightningModule
from torch import Tensor, nn

from runkit.distributed.strategies import Resumable
from runkit.train.meters import Meters
from runkit.train.muon import MuonAdamW


@dataclass(frozen=True)
class Optimization:
    lr: float
    weight_decay: float = 0.01
    betas: tuple[float, float] = (0.9, 0.98)
    warmup: float = 0.05  # share of the steps over which the rate rises
    clip: float = 1.0  # largest gradient norm; 0 for no limit
    schedule: str = "linear"  # or "cosine"
    cooldown: float = 1.0  # the rate falls to zero over at most this share of the steps, and is flat before
    name: str = "adamw"  # or "muon", which takes the module's `hidden_matrices`
    muon_lr: float = 0.0

    @property
    def rate_keys(self) -> str:
        """For advice on a run that diverges."""
        return "optimizer.lr and optimizer.muon_lr" if self.name == "muon" else "optimizer.lr"

    def lr_factor(self, step: int, steps: int) -> float:
        rising = max(round(self.warmup * steps), 1)
        falling = max(min(steps - rising + 1, round(self.cooldown * steps)), 1)
        left = min((steps - step) / falling, 1)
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

    def hidden_matrices(self) -> Sequence[Tensor]:
        """The weights that suit Muon: those that map one hidden state to another."""
        raise NotImplementedError

    def peak_lr(self, name: str) -> float:
        """The learning rate of the weight with this name, once it has warmed up."""
        return self.optimization.lr

    def score_outputs(self, outputs: list[Any]) -> dict[str, float]:
        """Metrics from all that the ranks added to `meters.outputs` in one validation."""
        raise NotImplementedError

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return self.make_optimizer(self.trainer.precision)

    def make_optimizer(self, precision: str) -> torch.optim.Optimizer:
        settings = self.optimization
        for_muon = set(self.hidden_matrices()) if settings.name == "muon" else set()
        weights: dict[tuple[bool, float, float], list[nn.Parameter]] = {}
        for name, weight in self.named_parameters():
            if weight.requires_grad:
                # A weight that ZeRO-3 has already divided has lost its own shape.
                decay = settings.weight_decay if len(getattr(weight, "ds_shape", weight.shape)) > 1 else 0.0
                lr = settings.muon_lr if weight in for_muon else self.peak_lr(name)
                weights.setdefault((weight not in for_muon, lr, decay), []).append(weight)
        groups = [
            {"params": weights[adam, lr, decay], "muon": not adam, "peak_lr": lr, "weight_decay": decay}
            for adam, lr, decay in sorted(weights, reverse=True)
        ]
        # A fused step would undo fp16's loss scale itself, after clipping had seen scaled gradients.
        shared: dict[str, Any] = {
            "lr": settings.lr,
            "betas": settings.betas,
            "fused": precision != "16-mixed",
        }
        if not for_muon:
            return torch.optim.AdamW(groups, **shared)
        return MuonAdamW(groups, torch.bfloat16 if precision == "bf16-mixed" else torch.float32, **shared)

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
