"""Progress as one line for every few steps, which reads the same in a terminal and in a job's log file."""

import logging
import math
import time
from collections.abc import Sequence
from typing import Any, cast

from lightning import Callback, Trainer
from lightning.pytorch.loggers import Logger

from runkit.distributed import world
from runkit.distributed.machine import peak_bytes, peak_flops
from runkit.errors import UserError
from runkit.runs.loggers import log_table
from runkit.train.meters import Meters
from runkit.train.watch import Diverged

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
        self.reported_step = 0  # of the last report on training
        self._clock = 0.0
        self._first: tuple[int, float] | None = None  # this start's first report: its step and time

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
        self._report(trainer, metrics, "step", self._time_left(trainer))
        self.reported_step, self._clock = step, time.perf_counter()

    def _time_left(self, trainer: Trainer) -> str:
        """At the pace since the first report, which includes validations and saves but not the warm-up."""
        step, now = trainer.global_step, time.perf_counter()
        first_step, first_time = self._first = self._first or (step, now)
        if step in (first_step, trainer.max_steps):
            return ""
        seconds = round((now - first_time) / (step - first_step) * (trainer.max_steps - step))
        return f"  left {seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"

    def check_finite(self, trainer: Trainer) -> None:
        """Of what this rank has measured since the last report."""
        if broken := self._training.not_finite():
            keys = cast(Any, trainer.lightning_module).optimization.rate_keys
            raise UserError(
                f"{broken[0]} is not finite by step {trainer.global_step}, which was not saved: "
                f"lower {keys}, or use bf16 or fp32, and resume"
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
            raise Diverged(f"{broken[0]} is not finite at step {trainer.global_step}")
        if outputs := [output for part in world.gather(self._validation.outputs) for output in part]:
            means |= module.score_outputs(outputs)
        self._report(trainer, means | counts, "held-out at step")
        for name, table in self._validation.tables.items():
            log_table(self.loggers, name, table.columns, table.rows, trainer.global_step)
        self._clock += time.perf_counter()

    def _report(self, trainer: Trainer, metrics: dict[str, Any], label: str, ending: str = "") -> None:
        self.latest |= metrics
        with world.together():
            for logger in self.loggers:
                logger.log_metrics(metrics, step=trainer.global_step)
        shown = (
            f"{name.partition('/')[2]} {value:,.{0 if value >= 100 or isinstance(value, int) else 3}f}"
            for name, value in self.latest.items()  # in one order on every line, whatever a batch held first
            if name in metrics and name.startswith(("train/", "val/", "speed/", "memory/"))
        )
        log.info("%s %d/%d  %s", label, trainer.global_step, trainer.max_steps, "  ".join(shown) + ending)
