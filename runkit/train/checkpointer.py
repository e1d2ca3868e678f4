"""When a run saves: every few steps or minutes, at its best, at its end, and when a signal stops it."""

import logging
import signal
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, cast

from lightning import Callback, Trainer

from runkit.distributed import world
from runkit.distributed.shards import Shard
from runkit.distributed.strategies import Resumable
from runkit.errors import UserError, writing
from runkit.runs.run_folder import saved_checkpoints, saved_steps
from runkit.train.checkpoints import Checkpoint, prune, save_checkpoint, set_aside
from runkit.train.reporter import Reporter
from runkit.train.signals import Stopped
from runkit.train.watch import Watch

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
        keep_best: bool,
        watch: Watch | None,
    ) -> None:
        self.run_dir, self.strategy, self.reporter = run_dir, strategy, reporter
        self.steps, self.minutes, self.keep = steps, minutes, keep
        self.keep_best, self.watch = keep_best, watch
        self.latest, self.start = resume_from, start
        self._omitted: set[str] = set()
        self._step: int | None = None  # of `latest`
        self._clock = time.monotonic()
        self._signal = 0
        self._has_saved = False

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
        if stepped and self.watch and self.reporter.reported_step == step:
            self.watch.check_training(step, self.reporter.latest)
        if stepped and (overdue or step % self.steps == 0 or step == trainer.max_steps):
            self._save(trainer)

    def on_validation_batch_end(self, trainer: Trainer, *_: Any, **__: Any) -> None:
        self._agree(trainer)

    def on_validation_end(self, trainer: Trainer, module: Any) -> None:
        if self.watch is None:
            return
        self.watch.add_validation(step := trainer.global_step, self.reporter.latest)
        if step and self.keep_best and self.watch.best([*self.kept_steps(), step]) == step:
            self._save(trainer)
        with world.together(), writing(self.run_dir / "checkpoints", "the checkpoints are intact"):
            if world.rank() == 0:
                self.watch.save()
        self._prune()

    def on_fit_end(self, trainer: Trainer, module: Any) -> None:
        self._save(trainer)
        self._prune(ended=True)

    def kept_steps(self) -> list[int]:
        """As rank 0 sees them. Every rank calls this."""
        return world.gather(saved_steps(self.run_dir))[0]

    def roll_back(self) -> int:
        """Set aside the checkpoints that may have diverged. Returns the step that a resume starts from."""
        with world.together():
            if self.watch and world.rank() == 0:
                for folder in reversed(saved_checkpoints(self.run_dir)):
                    if Checkpoint(folder).step > self.watch.sound_step:
                        set_aside(folder, "diverged")
        return max(self.kept_steps(), default=0)

    def _prune(self, ended: bool = False) -> None:
        """Keep the newest, the best, and one to go back to if those turn out to have diverged."""
        if not self._has_saved:  # a start that adds no checkpoint removes none
            return
        with world.together(), writing(self.run_dir / "checkpoints", "the checkpoints are intact"):
            if world.rank() == 0:
                steps = saved_steps(self.run_dir)
                kept = steps[-self.keep :]
                if self.watch and self.keep_best and (best := self.watch.best(steps)):
                    kept.append(best)
                if self.watch and not ended:
                    kept += [step for step in steps if step <= self.watch.sound_step][-1:]
                prune(self.run_dir, kept)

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
                    keys = cast(Any, trainer.lightning_module).optimization.rate_keys
                    raise UserError(f"{name} is not finite by step {step}, so it was not saved: lower {keys}")
        progress = {"step": step, "optimizer": self.strategy.counters(), "metrics": self.reporter.latest}
        self.latest = save_checkpoint(self.run_dir, shards, progress)
        self._step, self._clock, self._has_saved = step, time.monotonic(), True
        self._prune()
