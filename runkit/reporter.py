"""Progress as one line for every few steps, which reads the same in a terminal and in a job's log file."""

import logging
import math
import time
from typing import Any

from lightning import Callback, Trainer

from runkit.errors import UserError
from runkit.meters import Meters

log = logging.getLogger(__name__)


class Reporter(Callback):
    """Sends a module's meters to the console and the loggers. `latest` holds the last value of each."""

    def __init__(self, every: int) -> None:
        self.every = every
        self.latest: dict[str, float] = {}
        self._step = 0
        self._clock = 0.0
        self._paused = Meters()

    def state_dict(self) -> dict[str, Any]:
        return dict(self.latest)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.latest = dict(state_dict)

    def on_train_start(self, trainer: Trainer, module: Any) -> None:
        self._step, self._clock = trainer.global_step, time.perf_counter()

    def on_train_batch_end(self, trainer: Trainer, module: Any, *_: Any) -> None:
        step, stepped = trainer.global_step, trainer.global_step != self._step
        self._step = step
        if not stepped or (step % self.every and step not in (1, trainer.max_steps)):
            return
        means, counts = module.meters.drain()
        if broken := [
            name for name, value in means.items() if name.endswith("loss") and not math.isfinite(value)
        ]:
            raise UserError(
                f"{broken[0]} is not finite by step {step}: lower optimizer.lr, or use bf16 or fp32"
            )
        now = time.perf_counter()
        seconds, self._clock = now - self._clock, now
        means |= {f"speed/{name}_per_second": count / seconds for name, count in counts.items()}
        means["optimizer/lr"] = trainer.optimizers[0].param_groups[0]["lr"]
        means["train/seconds"] = self.latest.get("train/seconds", 0) + seconds
        self._report(trainer, means, "step")

    def on_validation_start(self, trainer: Trainer, module: Any) -> None:
        self._paused, module.meters = module.meters, Meters()
        self._clock -= time.perf_counter()

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        means, counts = module.meters.drain()
        module.meters = self._paused
        self._clock += time.perf_counter()
        self._report(trainer, means | counts, "held-out at step")

    def _report(self, trainer: Trainer, metrics: dict[str, Any], label: str) -> None:
        self.latest |= metrics
        for logger in trainer.loggers:
            logger.log_metrics(metrics, step=trainer.global_step)
        shown = (
            f"{name.partition('/')[2]} {value:,.{0 if value >= 100 or isinstance(value, int) else 3}f}"
            for name, value in metrics.items()
            if name.startswith(("train/", "val/", "speed/"))
        )
        log.info("%s %d/%d  %s", label, trainer.global_step, trainer.max_steps, "  ".join(shown))
