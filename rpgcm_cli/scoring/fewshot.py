"""An LLM on a task or a suite: prompted with a few examples, and scored on the same ones as an encoder."""

import logging
from dataclasses import dataclass, replace
from functools import partial

from closeread.chat import Message
from closeread.llm import Asker, side_by_side
from rpgcm.tasks.data import Splits, load_splits
from rpgcm.tasks.prompting import Prompts
from rpgcm.tasks.task import Task, baselines
from rpgcm_cli.llms import log_usage, open_llm
from rpgcm_cli.schemas import tasks as task_schema
from rpgcm_cli.schemas.fewshot import FewshotConfig
from rpgcm_cli.scoring.publishing import publish, scoring_run
from rpgcm_cli.scoring.rivals import Rivals
from rpgcm_cli.scoring.unanswered import Unanswered
from rpgcm_cli.task_files import locate, one_of
from runkit.errors import UserError
from runkit.files.splits import at_most
from runkit.metrics.results import Result
from runkit.predictions import Outcome

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Job:
    settings: task_schema.Task
    task: Task
    splits: Splits
    prompts: Prompts
    conversations: list[list[Message]]

    @property
    def calls(self) -> int:
        """Identical requests are made once."""
        return len({messages[-1]["content"] for messages in self.conversations})

    def __str__(self) -> str:
        shared = sum(len(message["content"]) for message in self.conversations[0][:-1])
        return (
            f"{self.task.name}: {len(self.splits.test):,} examples to score in {self.calls:,} calls, "
            f"each of which starts with the same {len(self.prompts.shots):,} examples ({shared:,} characters)"
        )


def fewshot(config: FewshotConfig) -> dict[str, float]:
    """Replies are cached as they come, so the same command goes on after a kill. Returns the metrics."""
    rivals, jobs = Rivals(config.against, [task.name for task in config.tasks]), []
    for settings in config.tasks:  # every task's files are checked before the first call
        with one_of(config, settings.name):
            jobs.append(_load(config, settings))
        rivals.on(settings.name, jobs[-1].splits.test)
    if config.dry_run:
        return _dry_run(jobs)

    llm, suite = open_llm(config.llm, config.seed, config.run_dir), len(config.task.suite) > 1
    with scoring_run(config) as run:
        results = []
        others: dict[str, float] = {}
        answered = side_by_side(partial(_ask, config, llm, job) for job in jobs)
        for job, (result, counts) in zip(jobs, answered, strict=True):
            results.append(rivals.beside(result))
            prefix = f"{job.task.name}/" if suite else ""
            others |= {prefix + name: count for name, count in counts.items()}
        metrics = publish(run.folder, run.loggers, results, others | llm.usage, suite)
    log_usage(llm)
    log.info("The table and the replies are in %s", run.folder)
    return metrics


def _load(config: FewshotConfig, settings: task_schema.Task) -> _Job:
    task, data = locate(settings, config.data, config.encoding)
    # The shots are chosen before the sample, so that a larger one finds this one's replies in the cache.
    splits = load_splits(task, replace(data, max_test=None))
    limits = {"shots": config.shots, "seed": config.seed, "max_tokens": config.llm.max_tokens}
    prompts = Prompts(task, splits.labels, splits.train, splits.test, **limits)
    splits = replace(splits, test=at_most(splits.test, data.max_test))
    return _Job(settings, task, splits, prompts, prompts.conversations(splits.test))


def _dry_run(jobs: list[_Job]) -> dict[str, float]:
    for job in jobs:
        turns = "\n".join(f"[{message['role']}] {message['content']}" for message in job.conversations[0])
        log.info("%s. The first:\n\n%s\n", job, turns)
    calls = sum(job.calls for job in jobs)
    log.info("It would make %s calls, less any that are cached.", f"{calls:,}")
    return {"n": sum(len(job.splits.test) for job in jobs), "llm/requests": calls}


def _ask(config: FewshotConfig, llm: Asker, job: _Job) -> tuple[Result, dict[str, float]]:
    log.info("%s", job)
    task, test, replies = job.task, job.splits.test, llm.ask(job.conversations)
    if all(reply.status == "failed" for reply in replies):
        with one_of(config, task.name):
            raise UserError(
                f"{task.name}: every call failed, the first with: {replies[0].error}. "
                f"If the prompts are too long, lower shots={config.shots}"
            )
    rows = job.prompts.predictions(test, replies)
    unanswered = Unanswered(rows)
    unanswered.refuse_if_nearly_all(task.name)
    unanswered.advise()

    paper = job.settings.paper_llms or {}
    notes = dict.fromkeys(unanswered.notes, True) | {
        f"{len(job.prompts.scarce)} label(s) with too few examples to show": bool(job.prompts.scarce),
        "scored on a cut of the file": job.splits.history.cut,
        "scored on a sample": bool(config.data.max_test),
        "scored on data.test": bool(config.data.test and paper),
        job.settings.paper_note or "": bool(job.settings.paper_note and paper),
    }
    result = Result(
        Outcome(task.name, task.metric, [rows]),
        task.metrics,
        baselines(task, job.splits.labels, test),
        paper,
        "; ".join(note for note, applies in notes.items() if applies),
        averaged=task.head != "translation",  # so that a suite's mean is over the same tasks as an encoder's
    )
    return result, unanswered.metrics | {"data/shots_n": len(job.prompts.shots)}
