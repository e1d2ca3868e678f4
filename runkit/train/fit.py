"""Run a module on Lightning, on any number of ranks, from wherever its run stands."""

import logging
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import torch
from lightning import Callback, Trainer
from lightning.fabric.plugins.environments import LightningEnvironment
from lightning.pytorch.loggers import Logger
from torch.utils.data import DataLoader, Dataset

from runkit.distributed import world
from runkit.distributed.layout import Layout
from runkit.distributed.machine import avoid_cudnn_attention
from runkit.distributed.shards import Shard, allocate
from runkit.distributed.strategies import make_strategy
from runkit.errors import SharedError, UserError
from runkit.train.checkpointer import Checkpointer
from runkit.train.checkpoints import Checkpoint, newest_checkpoint, open_checkpoint
from runkit.train.module import TrainingModule
from runkit.train.reporter import Reporter
from runkit.train.signals import on_stop_signal, shield_loader
from runkit.train.watch import Criteria, Diverged, Watch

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
    keep_best: bool = True
    export: Literal["last", "best"] | int = "last"  # with a number, that step is loaded and none is taken
    loader_workers: int = 0
    seed: int = 0
    deterministic: bool = False


class Fitted(NamedTuple):
    metrics: dict[str, float]  # "step" is the last one taken, and those of "val/" are the checkpoint's
    checkpoint: Checkpoint  # the one to export: the way to the whole weights, however they were sharded


def fit(
    module: TrainingModule,
    train: Dataset[Any],
    validation: Any,
    *,
    layout: Layout,
    schedule: Schedule,
    run_dir: Path,
    loggers: Sequence[Logger] = (),
    criteria: Criteria | None = None,
    start: Callable[[Mapping[str, Shard]], None] | None = None,
) -> Fitted:
    """Train, or go on from the run's newest checkpoint. Every rank calls this, inside `launch`.

    Args:
        train: `train[i]` is the run's i-th micro-batch, and depends on nothing but i. The ranks take turns.
        validation: A sized collection of batches, which may be empty. Each counts once.
        loggers: This rank's.
        criteria: By which the best step is kept, and a run that diverges is stopped.
        start: For a module on the meta device: writes the starting values into shards of its weights, so that
            no sharded rank holds them all. On a resume it provides the frozen weights, which are not saved.
    """
    # Lightning's advice on loaders, devices and launching does not fit a run that sees to these itself.
    advice = "have many workers|LeafSpec|no `val_dataloader`|GPU available but|`srun` command is available"
    warnings.filterwarnings("ignore", f".*({advice})")
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)  # its banner and adverts
    avoid_cudnn_attention()

    if schedule.export == "best" and not len(validation):
        raise SharedError("trainer.export=best needs held-out data, and this run has none")
    checkpoint = newest_checkpoint(run_dir)
    reached = checkpoint.step if checkpoint else 0
    if isinstance(schedule.export, int):
        checkpoint, schedule = open_checkpoint(run_dir, schedule.export), replace(schedule, max_steps=0)
    step = checkpoint.step if checkpoint else 0
    if checkpoint:
        log.info("%s %s", "Resuming from" if schedule.max_steps else "Loading", checkpoint.folder)
    watch = None
    with world.together():
        if criteria and world.rank() == 0:
            watch = Watch(run_dir, criteria, step, checkpoint.progress["metrics"] if checkpoint else {})
    watch = world.gather(watch)[0]  # over NFS, another node could read an older file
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
        keep_best=schedule.keep_best,
        watch=watch if schedule.max_steps else None,
    )
    # A step is saved before it is validated, so a resumed run may still owe its validation.
    validate_first = step % schedule.validate_every == 0 or step >= schedule.max_steps
    if watch and not watch.validations:  # there would be nothing to judge the next one by
        validate_first = True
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
        except Diverged as error:
            back = checkpointer.roll_back()
            then = f"the run goes on from step {back}" if back else "the run starts again"
            advice = f"Lower {module.optimization.rate_keys}, and {then}"
            raise Diverged(f"the run has diverged: {error}. {advice}") from error
        finally:
            trainer.fit_loop.teardown()  # stopped in validation, Lightning leaves the training loader running
    strategy.release()
    assert checkpointer.latest is not None
    steps = {"step": max(reached, trainer.global_step), "exported_step": checkpointer.latest.step}
    fitted = Fitted(steps | reporter.latest, checkpointer.latest)
    if watch is None or isinstance(schedule.export, int):
        return fitted
    return _choose(fitted, watch, checkpointer.kept_steps(), schedule, run_dir)


def _choose(last: Fitted, watch: Watch, kept: list[int], schedule: Schedule, run_dir: Path) -> Fitted:
    """Between the last step and the best."""
    best = watch.best(kept)
    if best is None and schedule.export == "best":
        raise SharedError(f"trainer.export=best, but no kept step has been validated: name one of {kept}")
    if best is None or best == last.checkpoint.step:
        return last
    name = watch.criteria.score or watch.criteria.heldout_loss
    found = f"The best kept step is {best}, with {name} {watch.validations[best][name]:.4g}"
    if schedule.export == "last":
        log.info("%s. The last is exported, and trainer.export=best would choose that one", found)
        return last
    log.info("%s, and is exported", found)
    metrics = last.metrics | watch.validations[best] | {"exported_step": best}
    return Fitted(metrics, open_checkpoint(run_dir, best))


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
