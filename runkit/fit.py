"""Run a module on Lightning, on any number of ranks, from wherever its run stands."""

import logging
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from lightning import Callback, Trainer
from lightning.fabric.plugins.environments import LightningEnvironment
from lightning.pytorch.loggers import Logger
from torch.utils.data import DataLoader, Dataset

from runkit import world
from runkit.checkpointer import Checkpointer
from runkit.checkpoints import Checkpoint, newest_checkpoint
from runkit.errors import UserError
from runkit.layout import Layout
from runkit.machine import avoid_cudnn_attention
from runkit.module import TrainingModule
from runkit.reporter import Reporter
from runkit.shards import Shard, allocate
from runkit.signals import on_stop_signal, shield_loader
from runkit.strategies import make_strategy

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Schedule:
    """Counts are in optimizer steps."""

    max_steps: int
    accumulation: int  # micro-batches in a step, on each rank
    log_every: int
    validate_every: int
    checkpoint_every: int
    checkpoint_minutes: float | None = None
    keep_checkpoints: int = 3
    loader_workers: int = 0
    seed: int = 0
    deterministic: bool = False


class Fitted(NamedTuple):
    metrics: dict[str, float]  # the last value of each
    checkpoint: Checkpoint  # of the last step: the way to the whole weights, however they were sharded


def fit(
    module: TrainingModule,
    train: Dataset[Any],
    validation: Any,
    *,
    layout: Layout,
    schedule: Schedule,
    run_dir: Path,
    loggers: Sequence[Logger] = (),
    start: Callable[[Mapping[str, Shard]], None] | None = None,
) -> Fitted:
    """Train, or go on from the run's newest checkpoint. Every rank calls this, inside `launch`.

    Args:
        train: `train[i]` is the run's i-th micro-batch, and depends on nothing but i. The ranks take turns.
        validation: A sized collection of batches, which may be empty. Each counts once.
        loggers: This rank's.
        start: For a module on the meta device: writes the starting values into shards of its weights, so that
            no sharded rank holds them all. On a resume it provides the frozen weights, which are not saved.
    """
    # Lightning's advice on loaders, devices and launching does not fit a run that sees to these itself.
    advice = "have many workers|LeafSpec|no `val_dataloader`|GPU available but|`srun` command is available"
    warnings.filterwarnings("ignore", f".*({advice})")
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)  # its banner and adverts
    avoid_cudnn_attention()

    checkpoint = newest_checkpoint(run_dir)
    step = checkpoint.progress["step"] if checkpoint else 0
    if checkpoint:
        log.info("Resuming from %s", checkpoint.folder)
    first = step * schedule.accumulation * world.size() + world.rank()

    if layout.strategy not in ("fsdp2", "zero3"):
        allocate(module.parameters())
    strategy = make_strategy(layout)
    reporter = Reporter(loggers, schedule.log_every, len(validation))
    checkpointer = Checkpointer(
        run_dir,
        strategy,
        reporter,
        resume_from=checkpoint,
        start=start,
        steps=schedule.checkpoint_every,
        minutes=schedule.checkpoint_minutes,
        keep=schedule.keep_checkpoints,
    )
    # A step is saved before it is validated, so a resumed run may still owe its validation.
    validate_first = step % schedule.validate_every == 0 or step >= schedule.max_steps
    trainer = Trainer(
        strategy=strategy,
        accelerator=layout.accelerator,
        devices=layout.devices,
        num_nodes=layout.nodes,
        precision=layout.precision,  # type: ignore[arg-type]
        deterministic=schedule.deterministic,
        max_steps=schedule.max_steps,
        max_epochs=-1,
        accumulate_grad_batches=schedule.accumulation,
        val_check_interval=schedule.validate_every * schedule.accumulation,
        check_val_every_n_epoch=None,
        num_sanity_val_steps=-1 if validate_first else 0,
        callbacks=[_SeedEachBatch(schedule.seed, first), reporter, checkpointer, _ValidateLastStep()],
        plugins=[LightningEnvironment()] if layout.strategy == "single" else None,  # even under SLURM
        enable_checkpointing=False,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
        inference_mode=False,  # sharded weights that were gathered in that mode could not be trained
    )
    # Lightning's SIGTERM handler saves nothing, and deadlocks by calling the other ranks in mid-step.
    vars(trainer._signal_connector)["register_signal_handlers"] = lambda: None

    def loader(dataset: Dataset[Any], order: Iterable[int]) -> DataLoader[Any]:
        return DataLoader(
            dataset,
            batch_size=None,
            sampler=order,
            num_workers=schedule.loader_workers,
            worker_init_fn=shield_loader,
            pin_memory=layout.accelerator == "cuda",
        )

    # Sharded ranks must all run as many batches, so some repeat the last, and the reporter ignores it.
    turns = range(0, len(validation), world.size())
    held_out = [min(turn + world.rank(), len(validation) - 1) for turn in turns]
    training = loader(train, count(first, world.size()))
    with on_stop_signal(checkpointer.request_stop):
        try:
            trainer.fit(module, training, loader(validation, held_out) if held_out else None)
        except torch.OutOfMemoryError as error:
            raise UserError(
                "out of GPU memory: lower batch.tokens (in pretraining, batch.micro_rows), set "
                "trainer.activation_checkpointing=true, or divide the model with trainer=fsdp2 or zero3"
            ) from error
        finally:
            trainer.fit_loop.teardown()  # stopped in validation, Lightning leaves the training loader running
    strategy.release()
    assert checkpointer.latest is not None
    return Fitted({"step": trainer.global_step, **reporter.latest}, checkpointer.latest)


class _SeedEachBatch(Callback):
    """Seeds dropout from the micro-batch's number, so that a checkpoint needs no generator's state."""

    def __init__(self, seed: int, first: int) -> None:
        self.seed, self.first = seed, first

    def on_train_batch_start(self, trainer: Trainer, module: Any, batch: Any, index: int) -> None:
        number = self.first + index * world.size()
        torch.manual_seed(int(np.random.SeedSequence([self.seed, number]).generate_state(1)[0]))


class _ValidateLastStep(Callback):
    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        # Lightning validates when it is told to stop, but not when it reaches max_steps.
        trainer.should_stop = trainer.global_step >= trainer.max_steps
