"""Fine-tuning an encoder on one task, from its files to its scores."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from rpgcm.encoders import Encoder, quiet_transformers
from rpgcm.hanzi.loans import recorded_loans
from rpgcm.rows import RowMaker
from rpgcm.tasks.data import Splits, find_seen, load_first_splits, load_splits
from rpgcm.tasks.encoding import TaskItems, encode
from rpgcm.tasks.module import TaskModule
from rpgcm.tasks.network import Card, TaskNetwork, shown_characters
from rpgcm.tasks.readers import LOAN_READERS
from rpgcm.tasks.task import Example, Task, baselines
from rpgcm_cli.schemas.tasks import FinetuneConfig
from rpgcm_cli.task_files import locate
from rpgcm_cli.training import supervised
from rpgcm_cli.training.lifecycle import training_run
from rpgcm_cli.training.own_split import own_split
from runkit.distributed import world
from runkit.distributed.launch import launch
from runkit.distributed.layout import Layout, plan_layout
from runkit.metrics.results import Result
from runkit.predictions import Outcome, Prediction
from runkit.train.classifying import predict
from runkit.train.module import Optimization

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """A task's data, read, checked and tokenized for one encoder."""

    task: Task
    encoder: Encoder
    card: Card
    splits: Splits
    train: TaskItems
    heldout: TaskItems
    test: TaskItems

    def record(self, config: FinetuneConfig, layout: Layout) -> dict[str, Any]:
        model = [self.encoder.signature, config.model.freeze_resnet]
        return supervised.describe(
            config, layout, self.card.length, len(self.train), model, self.splits.signature
        )

    def sizes(self) -> dict[str, float]:
        sizes: dict[str, float] = {
            f"data/{name}_n": len(getattr(self.splits, name)) for name in ("train", "heldout")
        }
        windowed = self.train.windowed + self.heldout.windowed + self.test.windowed
        sizes |= {"data/windowed_n": windowed, "data/unknown_share": self.test.unknown_share}
        return sizes | {"data/copies_n": self.splits.copies}

    def __str__(self) -> str:
        train, heldout, windowed, unknown, _ = self.sizes().values()
        return (
            f"{self.task.name}: {train:,} examples to train on, {heldout:,} held out and "
            f"{len(self.splits.test):,} to score. {windowed:,} take several windows of {self.card.length} "
            f"tokens, and the tokenizer does not know {unknown:.1%} of the scored tokens."
        )


def finetune(config: FinetuneConfig) -> dict[str, float]:
    """Train or resume, export to `run_dir/model`, score that export, and return the metrics."""
    quiet_transformers()
    layout = plan_layout(**config.trainer.placement)
    supervised.check_batch(config, layout)
    if config.dry_run:
        return dry_run(config, layout, load_job(config, Encoder(config.model.name)))
    return launch(partial(_load_and_train, config, layout), layout)


def dry_run(config: FinetuneConfig, layout: Layout, job: Job) -> dict[str, float]:
    """Loads the weights too, so that they are cached for a node without a network."""
    TaskNetwork(job.encoder, job.card)
    plan = supervised.plan_steps(config, layout, job.train)
    log.info("%s\nIt would train for %s.", job, plan)
    return job.sizes() | {"steps": plan.schedule.max_steps}


def load_job(config: FinetuneConfig, encoder: Encoder) -> Job:
    task, data = locate(config.task, config.data, config.encoding)
    today, first = partial(load_splits, task, data), partial(load_first_splits, task, data)
    splits = own_split(config.run_dir, today, first, lambda splits: splits.signature)
    length = encoder.row_length(config.batch.length)
    earlier_loans = recorded_loans(encoder.name) if task.reader in LOAN_READERS else set()
    history = replace(splits.history, groups=sorted({*splits.history.groups, *earlier_loans}))
    if earlier := Card.find(encoder.name):
        history = replace(history, groups=sorted({*history.groups, *earlier.history.groups}))
    maker = RowMaker(encoder)
    parts = (
        encode(part, task.head, splits.labels, maker, length)
        for part in (splits.train, splits.heldout, splits.test)
    )
    paired = any(example.query for example in splits.train)
    card = Card(task.name, task.head, splits.labels, length, history, shown_characters(splits.train), paired)
    return Job(task, encoder, card, splits, *parts)


def train_job(config: FinetuneConfig, layout: Layout, job: Job) -> dict[str, float]:
    """One rank's part."""
    record = job.record(config, layout)
    plan = supervised.plan_steps(config, layout, job.train)

    def wrap(network: TaskNetwork) -> TaskModule:
        supervised.tune_encoder(config, network.model, config.model.freeze_resnet)
        optimization = Optimization(**config.optimizer.model_dump())
        return TaskModule(
            network, optimization, expected=plan.expected, heldout=job.heldout, metrics=job.task.metrics
        )

    with training_run(config, record, supervised.FIXED) as run:
        log.info("%s", job)
        build = partial(TaskNetwork, job.encoder, job.card)
        metrics, export = supervised.train_and_export(config, layout, run, plan, build, wrap, job.task.metric)
        predictions = score_export(config, layout, export, job.card, job.test)
        with world.together():
            if world.rank() == 0:
                outcome = Outcome(job.task.name, job.task.metric, [predictions])
                scored = result(config, job.task, job.card, job.splits.test, outcome)
                metrics = run.finish(metrics | job.sizes(), [scored])
    return metrics


def score_export(
    config: FinetuneConfig, layout: Layout, folder: Path, card: Card, items: TaskItems
) -> list[Prediction]:
    device = supervised.rank_device(layout)
    with world.together():
        network = TaskNetwork(Encoder(folder), card).requires_grad_(False).eval().to(device)
    log.info("Scoring %s examples", f"{len(items.examples):,}")
    return predict(network, items, supervised.token_budget(config, layout), device, layout.precision)


def result(
    config: FinetuneConfig, task: Task, card: Card, test: Sequence[Example], outcome: Outcome
) -> Result:
    """With what a reader needs to judge the score by."""
    shared = len(find_seen(test, card.history.groups))
    departures = {
        "trained on a cut of the scored file": card.history.cut,
        "trained on a sample": card.history.sampled,
        f"{shared:,} share their text with training": shared,
        "scored on a sample": config.data.max_test,
        "scored on data.test": config.data.test and config.task.paper,
    }
    note = "; ".join(departure for departure, applies in departures.items() if applies)
    return Result(outcome, task.metrics, baselines(task, card.labels, test), config.task.paper or {}, note)


def _load_and_train(config: FinetuneConfig, layout: Layout) -> dict[str, float]:
    quiet_transformers()
    with world.together():
        job = load_job(config, Encoder(config.model.name))
    return train_job(config, layout, job)
