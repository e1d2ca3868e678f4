"""Run a module on Lightning: loaders, checkpoints and resuming."""

import logging
import signal
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning import Callback, Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.utilities.exceptions import SIGTERMException
from torch.utils.data import DataLoader, Dataset

from runkit.checkpoints import Checkpointer, CheckpointFiles
from runkit.module import TrainingModule
from runkit.reporter import Reporter
from runkit.run_folder import checkpoint_file

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Schedule:
    """Counts are in optimizer steps."""

    accelerator: str
    precision: str
    max_steps: int
    accumulation: int  # micro-batches in a step
    log_every: int
    validate_every: int
    checkpoint_every: int
    loader_workers: int
    seed: int


def fit(
    module: TrainingModule,
    train: Dataset[Any],
    validation: Dataset[Any] | None,
    *,
    schedule: Schedule,
    run_dir: Path,
    loggers: Sequence[Logger] = (),
) -> dict[str, float]:
    """Train, or go on from the run's checkpoint, and return the last value of every metric.

    `train[i]` must be the run's i-th micro-batch and depend on nothing but i.
    """
    # Lightning's advice on loaders and folders does not fit a loader that starts wherever it is asked to.
    warnings.filterwarnings(
        "ignore", ".*(have many workers|not resumable|is not empty|LeafSpec|no `val_dataloader`)"
    )
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)  # its banner and adverts
    reporter = Reporter(schedule.log_every)
    last = checkpoint_file(run_dir)
    checkpointer = Checkpointer(last, schedule.checkpoint_every)
    trainer = Trainer(
        accelerator=schedule.accelerator,
        devices=1,
        precision=schedule.precision,  # type: ignore[arg-type]
        max_steps=schedule.max_steps,
        max_epochs=-1,
        accumulate_grad_batches=schedule.accumulation,
        val_check_interval=schedule.validate_every * schedule.accumulation,
        check_val_every_n_epoch=None,
        num_sanity_val_steps=0,
        callbacks=[reporter, _SeedEachStep(schedule.seed), checkpointer],
        plugins=[CheckpointFiles()],
        enable_checkpointing=False,
        logger=list(loggers) or False,
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
    )

    def loader(dataset: Dataset[Any], order: Any = None) -> DataLoader[Any]:
        cuda = schedule.accelerator == "cuda"
        return DataLoader(dataset, None, sampler=order, num_workers=schedule.loader_workers, pin_memory=cuda)

    held_out = None if validation is None else loader(validation)
    resuming = last.exists()
    if resuming:
        log.info("Resuming from %s", last)
    elif held_out is not None:
        trainer.validate(module, held_out, verbose=False)
    try:
        batches = loader(train, _FromCurrentStep(trainer))
        trainer.fit(module, batches, held_out, ckpt_path=last if resuming else None)
    except SIGTERMException:
        checkpointer.save(trainer)
        log.warning(
            "Stopped by SIGTERM after step %d: the same run_dir resumes from there", trainer.global_step
        )
        raise SystemExit(128 + signal.SIGTERM) from None
    checkpointer.save(trainer)
    if held_out is not None and (resuming or trainer.global_step % schedule.validate_every):
        trainer.validate(module, held_out, verbose=False)
    return {"step": trainer.global_step, **reporter.latest}


class _FromCurrentStep:
    """Micro-batch indices, from wherever the trainer stands once it has loaded its checkpoint."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer

    def __iter__(self) -> Iterator[int]:
        yield from count(self.trainer.global_step * self.trainer.accumulate_grad_batches)


class _SeedEachStep(Callback):
    """Seeds each step's dropout from the step's number, so that a checkpoint needs no generator state."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.step = -1

    def on_train_batch_start(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step != self.step:
            self.step = trainer.global_step
            torch.manual_seed(int(np.random.SeedSequence([self.seed, self.step]).generate_state(1)[0]))
