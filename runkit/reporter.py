"""Progress as one line for every few steps, which reads the same in a terminal and in a job's log file."""

import logging
import math
import time
from collections.abc import Sequence
from typing import Any

from lightning import Callback, Trainer
from lightning.pytorch.loggers import Logger

from runkit import world
from runkit.errors import SharedError, UserError
from runkit.loggers import log_table
from runkit.machine import peak_bytes, peak_flops
from runkit.meters import Meters

log = logging.getLogger(__name__)


class Reporter(Callback):
    """Sends a module's meters, summed over the ranks, to the console and the loggers.

    Args:
        validation_batches: How many there are over all ranks. A rank's batches past that are filler.
    """

    def __init__(self, loggers: Sequence[Logger], every: int, validation_batches: int) -> None:
        self.loggers, self.every, self.validation_batches = loggers, every, validation_batches
        self.latest: dict[str, float] = {}  # the last value of every metric
        self._training, self._validation = Meters(), Meters()
        self._clock = 0.0

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        module.meters, self._clock = self._training, time.perf_counter()

    def on_train_batch_end(self, trainer: Trainer, module: Any, loss: Any, batch: Any, index: int) -> None:
        step, stepped = trainer.global_step, (index + 1) % trainer.accumulate_grad_batches == 0
        if not stepped or (step % self.every and step not in (1, trainer.max_steps)):
            return
        with world.together():
            self.check_finite(trainer)
        metrics, counts = self._training.drain()
        seconds, device = time.perf_counter() - self._clock, trainer.strategy.root_device
        flops = counts.pop("flops", 0) / seconds / world.size()
        metrics |= {f"speed/{name}_per_second": count / seconds for name, count in counts.items()}
        if flops:
            metrics["speed/mfu"] = flops / peak_flops(device, trainer.precision)
        metrics["memory/peak_gib"] = world.largest(peak_bytes(device))[0] / 2**30
        metrics["optimizer/lr"] = trainer.optimizers[0].param_groups[0]["lr"]
        metrics["train/seconds"] = self.latest.get("train/seconds", 0) + seconds
        self._report(trainer, metrics, "step")
        self._clock = time.perf_counter()

    def check_finite(self, trainer: Trainer) -> None:
        """Of what this rank has measured since the last report."""
        if broken := self._training.not_finite():
            raise UserError(
                f"{broken[0]} is not finite by step {trainer.global_step}, which was not saved: "
                "lower optimizer.lr, or use bf16 or fp32, and resume"
            )

    def on_validation_start(self, trainer: Trainer, module: Any) -> None:
        self._validation = Meters()
        self._clock -= time.perf_counter()

    def on_validation_batch_start(
        self, trainer: Trainer, module: Any, batch: Any, index: int, *_: Any
    ) -> None:
        filler = index * world.size() + world.rank() >= self.validation_batches
        module.meters = Meters() if filler else self._validation

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        module.meters = self._training
        means, counts = self._validation.drain()
        if broken := [name for name, mean in means.items() if not math.isfinite(mean)]:
            raise SharedError(f"{broken[0]} is not finite at step {trainer.global_step}: lower optimizer.lr")
        if outputs := [output for part in world.gather(self._validation.outputs) for output in part]:
            means |= module.score_outputs(outputs)
        self._report(trainer, means | counts, "held-out at step")
        for name, table in self._validation.tables.items():
            log_table(self.loggers, name, table.columns, table.rows, trainer.global_step)
        self._clock += time.perf_counter()

    def _report(self, trainer: Trainer, metrics: dict[str, Any], label: str) -> None:
        self.latest |= metrics
        with world.together():
            for logger in self.loggers:
                logger.log_metrics(metrics, step=trainer.global_step)
        shown = (
            f"{name.partition('/')[2]} {value:,.{0 if value >= 100 or isinstance(value, int) else 3}f}"
            for name, value in self.latest.items()  # in one order on every line, whatever a batch held first
            if name in metrics and name.startswith(("train/", "val/", "speed/", "memory/"))
        )
        log.info("%s %d/%d  %s", label, trainer.global_step, trainer.max_steps, "  ".join(shown))
