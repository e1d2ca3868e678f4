"""When a run saves: every few steps or minutes, at its end, and when a signal asks it to leave."""

import logging
import signal
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from lightning import Callback, Trainer

from runkit import world
from runkit.checkpoints import Checkpoint, save_checkpoint
from runkit.errors import UserError
from runkit.reporter import Reporter
from runkit.shards import Shard
from runkit.signals import Stopped
from runkit.strategies import Resumable

log = logging.getLogger(__name__)


class Checkpointer(Callback):
    """Weights change only when a step ends, so a save after any batch stands for a whole number of steps."""

    def __init__(
        self,
        run_dir: Path,
        strategy: Resumable,
        reporter: Reporter,
        *,
        resume_from: Checkpoint | None,
        start: Callable[[Mapping[str, Shard]], None] | None,
        steps: int,
        minutes: float | None,
        keep: int,
    ) -> None:
        self.run_dir, self.strategy, self.reporter = run_dir, strategy, reporter
        self.steps, self.minutes, self.keep = steps, minutes, keep
        self.latest, self.start = resume_from, start
        self._omitted: set[str] = set()
        self._step: int | None = None  # of `latest`
        self._clock = time.monotonic()
        self._signal = 0

    def request_stop(self, signal_number: int) -> None:
        self._signal = self._signal or signal_number

    def on_fit_start(self, trainer: Trainer, module: Any) -> None:
        if self.start:
            trained = {name: weight.requires_grad for name, weight in module.named_parameters()}
            self._omitted = {name for name in trained if not trained[name]}
            needed = self._omitted if self.latest else trained
            with world.together():
                self.start({name: shard for name, shard in self.strategy.shards().items() if name in needed})
            if self.latest is None:
                self.strategy.restore(self.strategy.counters())
        if self.latest is None:
            return
        progress = self.latest.progress
        with world.together():
            self.latest.fill(self._shards())
        self.strategy.restore(progress["optimizer"])
        self.reporter.latest = progress["metrics"]
        self._step = progress["step"]
        loop = trainer.fit_loop.epoch_loop
        loop.automatic_optimization.optim_progress.optimizer.step.total.completed = progress["step"]
        loop.batch_progress.total.ready = progress["step"] * trainer.accumulate_grad_batches

    def on_train_batch_end(self, trainer: Trainer, module: Any, loss: Any, batch: Any, index: int) -> None:
        overdue = self._agree(trainer)
        stepped = (index + 1) % trainer.accumulate_grad_batches == 0
        step = trainer.global_step
        if stepped and (overdue or step % self.steps == 0 or step == trainer.max_steps):
            self._save(trainer)

    def on_validation_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self._agree(trainer)

    def on_fit_end(self, trainer: Trainer, module: Any) -> None:
        self._save(trainer)

    def _agree(self, trainer: Trainer) -> bool:
        """Leave if any rank has been asked to. Otherwise, say whether any rank's clock calls for a save."""
        overdue = self.minutes is not None and time.monotonic() - self._clock > 60 * self.minutes
        number, any_overdue = world.largest(self._signal, overdue)
        if number:
            if trainer.global_step:
                self._save(trainer)
            name = signal.Signals(number).name
            log.warning(
                "Stopped by %s after step %d: run_dir=%s resumes", name, trainer.global_step, self.run_dir
            )
            raise Stopped(128 + number)
        return bool(any_overdue)

    def _shards(self) -> dict[str, Shard]:
        return {name: shard for name, shard in self.strategy.shards().items() if name not in self._omitted}

    def _save(self, trainer: Trainer) -> None:
        if (step := trainer.global_step) == self._step:
            return
        shards = self._shards()
        with world.together():
            self.reporter.check_finite(trainer)
            for name, shard in shards.items():
                if not shard.values.isfinite().all():
                    raise UserError(
                        f"{name} is not finite by step {step}, so it was not saved: lower optimizer.lr"
                    )
        progress = {"step": step, "optimizer": self.strategy.counters(), "metrics": self.reporter.latest}
        self.latest = save_checkpoint(self.run_dir, shards, progress, self.keep)
        self._step, self._clock = step, time.monotonic()
