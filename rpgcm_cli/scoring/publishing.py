"""A run's scores, in its folder, on the console and in W&B."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from lightning.pytorch.loggers import Logger

from rpgcm_cli.schemas.common import RunConfig
from runkit.files.atomic import write_whole
from runkit.metrics.results import Result, markdown, report
from runkit.predictions import write_outcomes
from runkit.runs import staging
from runkit.runs.loggers import Tracking, log_table
from runkit.runs.run import Run, start_run
from runkit.runs.run_folder import write_metrics

log = logging.getLogger(__name__)


@contextmanager
def scoring_run(config: RunConfig) -> Iterator[Run]:
    """One that trains nothing, and so may be run again in its folder with any other settings."""
    tracking = Tracking(**config.logger.model_dump())
    with start_run(config.run_dir, config.model_dump(mode="json"), tracking) as run:
        yield run


def publish(
    folder: Path,
    loggers: Sequence[Logger],
    results: Sequence[Result],
    others: Mapping[str, float],
    suite: bool = False,
) -> dict[str, float]:
    """To the console, the folder's files and W&B. Returns the scores together with `others`."""
    scores, table = report(results, suite)
    new = staging.staged(folder)
    write_outcomes(new, [result.outcome for result in results])
    write_whole(new / "results.md", markdown(*table))
    write_metrics(new, metrics := {**scores, **others})
    staging.commit(folder)
    step = int(others.get("step", 0))
    for logger in loggers:
        logger.log_metrics({f"test/{name}": value for name, value in scores.items()}, step=step)
    log_table(loggers, "results", *table, step)
    log.info("\n%s", markdown(*table))
    return metrics
