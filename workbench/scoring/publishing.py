"""A run's scores, in its folder, on the console and in W&B."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from lightning.pytorch.loggers import Logger

from runkit import world
from runkit.loggers import Tracking, log_table
from runkit.predictions import PREDICTIONS, write_outcomes
from runkit.results import Result, markdown, report
from runkit.run import Run, start_run
from runkit.run_folder import write_metrics, write_whole
from workbench.schemas.common import RunConfig

log = logging.getLogger(__name__)


def forget_scores(folder: Path) -> None:
    """For a run that has just started: its folder has scores only while they are those of its config.yaml."""
    for name in ("metrics.json", "results.md", PREDICTIONS) if world.rank() == 0 else ():
        (folder / name).unlink(missing_ok=True)


@contextmanager
def scoring_run(config: RunConfig) -> Iterator[Run]:
    """One that trains nothing, and so may be run again in its folder with any other settings."""
    tracking = Tracking(**config.logger.model_dump())
    with start_run(config.run_dir, config.model_dump(mode="json"), (), tracking) as run:
        forget_scores(run.folder)
        yield run


def publish(
    folder: Path,
    loggers: Sequence[Logger],
    results: Sequence[Result],
    others: Mapping[str, float],
    suite: bool = False,
) -> dict[str, float]:
    """To the console, the folder's files and W&B. Returns the scores together with `others`."""
    write_outcomes(folder, [result.outcome for result in results])
    scores, table = report(results, suite)
    write_whole(folder / "results.md", markdown(*table))
    step = int(others.get("step", 0))
    for logger in loggers:
        logger.log_metrics({f"test/{name}": value for name, value in scores.items()}, step=step)
    log_table(loggers, "results", *table, step)
    write_metrics(folder, metrics := {**scores, **others})  # last, because it marks the run as finished
    log.info("\n%s", markdown(*table))
    return metrics
