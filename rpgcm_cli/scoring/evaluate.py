"""A model on a task or a suite: a fine-tuning for each task and seed, then one table."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from rpgcm.encoders import Encoder, quiet_transformers
from rpgcm.rows import RowMaker
from rpgcm.tasks.data import load_test
from rpgcm.tasks.encoding import encode
from rpgcm.tasks.network import Card
from rpgcm.tasks.task import Example
from rpgcm_cli.schemas.tasks import EvaluateConfig, FinetuneConfig
from rpgcm_cli.scoring.publishing import publish
from rpgcm_cli.scoring.rivals import Rivals
from rpgcm_cli.task_files import locate, one_of
from rpgcm_cli.training import finetune, supervised
from rpgcm_cli.training.lifecycle import STEP_SETTINGS, check_folder
from runkit.distributed import world
from runkit.distributed.launch import launch
from runkit.distributed.layout import Layout, plan_layout
from runkit.errors import UserError
from runkit.metrics.results import Result
from runkit.predictions import Outcome, read_outcomes
from runkit.runs.loggers import Tracking, open_loggers
from runkit.runs.run import start_run
from runkit.runs.run_folder import check_settings, is_finished, saved_steps
from runkit.train.checkpoints import delete_checkpoints

log = logging.getLogger(__name__)

Step = Callable[[Path], Result]  # one task's work, on every rank, in the evaluation's folder


def evaluate(config: EvaluateConfig) -> dict[str, float]:
    """Returns the metrics. A model that is already fine-tuned for the task is only scored."""
    quiet_transformers()
    layout = plan_layout(**config.trainer.placement)
    supervised.check_batch(config, layout)
    if not config.dry_run:
        return launch(partial(_evaluate, config, layout), layout)
    _plan(config, layout, _rivals(config))
    return {}


def _evaluate(config: EvaluateConfig, layout: Layout) -> dict[str, float]:
    quiet_transformers()
    with world.together():
        rivals = _rivals(config)
        steps = _plan(config, layout, rivals)
    record = config.model_dump(mode="json")
    metrics: dict[str, float] = {}
    # W&B has one run open at a time, and the fine-tunings come first.
    with start_run(config.run_dir, record, Tracking()) as run:
        results = [step(run.folder) for step in steps]
        with world.together():
            if world.rank() == 0:
                results = list(map(rivals.beside, results))
                with open_loggers(run.folder, record, Tracking(**config.logger.model_dump())) as loggers:
                    metrics = publish(run.folder, loggers, results, {}, suite=len(config.task.suite) > 1)
    log.info("The table and the predictions are in %s", run.folder)
    return metrics


def _rivals(config: EvaluateConfig) -> Rivals:
    return Rivals(config.against, [task.name for task in config.tasks])


def _plan(config: EvaluateConfig, layout: Layout, rivals: Rivals) -> list[Step]:
    """Every task's files are read and checked before the first is trained."""
    encoder, card = Encoder(config.model.name), Card.find(config.model.name)
    only_scores = card is not None and [card.task] == [task.name for task in config.tasks]
    if card and not only_scores:
        log.info("%s was fine-tuned for %s, and is fine-tuned again from there", encoder.name, card.task)
    if only_scores and len(config.seeds) > 1:
        raise UserError(
            f"model.name={encoder.name} is fine-tuned for {config.task.name} and is only scored, so "
            "seeds has no effect: name the encoder that it started from, or fine-tune it again with train.py"
        )
    for name in config.translations:
        log.info("%s is left out, since an encoder writes no text. llm.model=<a chat model> scores it", name)
    steps = []
    for task in config.tasks:
        members = [config.member(task, seed) for seed in config.seeds or [config.seed]]
        with one_of(config, task.name):
            if card and only_scores:
                step, test = _plan_scoring(members[0], layout, encoder, card)
            else:
                step, test = _plan_training(members, layout, encoder)
        rivals.on(task.name, test)
        steps.append(step)
    return steps


def _plan_scoring(
    config: FinetuneConfig, layout: Layout, encoder: Encoder, card: Card
) -> tuple[Step, list[Example]]:
    task, data = locate(config.task, config.data, config.encoding)
    if task.head != card.head:
        raise UserError(f"model.name={encoder.name}: its head is {card.head}, and task.head is {task.head}")
    test = load_test(task, data, card)
    items = encode(
        test,
        card.head,
        card.labels,
        RowMaker(encoder),
        encoder.row_length(config.batch.length or card.length),
    )
    log.info("%s is fine-tuned for %s already, so it is only scored", encoder.name, task.name)

    def step(folder: Path) -> Result:
        predictions = finetune.score_export(config, layout, Path(encoder.name), card, items)
        return finetune.result(config, task, card, test, Outcome(task.name, task.metric, [predictions]))

    return step, test


def _check_member(run_dir: Path, record: dict[str, Any]) -> None:
    """Scores in one table come from one set of settings, so a fine-tuning keeps those that it began with."""
    finished = is_finished(run_dir)
    if finished or saved_steps(run_dir):
        check_settings(run_dir, record, ["recipe", *supervised.FIXED, *STEP_SETTINGS, "trainer.export"])
    if not finished:
        check_folder(run_dir, record, supervised.FIXED)


def _plan_training(
    members: list[FinetuneConfig], layout: Layout, encoder: Encoder
) -> tuple[Step, list[Example]]:
    job = finetune.load_job(members[0], encoder)
    for member in members:
        _check_member(member.run_dir, job.record(member, layout))
    if members[0].dry_run:
        finetune.dry_run(members[0], layout, job)

    def step(folder: Path) -> Result:
        run_dirs = [folder / job.task.name / member.run_dir.name for member in members]
        for member, run_dir in zip(members, run_dirs, strict=True):
            finished = world.gather(is_finished(run_dir))[0]
            log.info("\n%s, seed %d%s", job.task.name, member.seed, ": finished earlier" if finished else "")
            if not finished:
                finetune.train_job(member.model_copy(update={"run_dir": run_dir}), layout, job)
            if world.rank() == 0:  # three times the size of the model beside them, and of no more use
                delete_checkpoints(run_dir)
        with world.together():
            seeds = [read_outcomes(run_dir)[job.task.name].seeds[0] for run_dir in run_dirs]
        outcome = Outcome(job.task.name, job.task.metric, seeds)
        return finetune.result(members[0], job.task, job.card, job.splits.test, outcome)

    return step, job.splits.test
