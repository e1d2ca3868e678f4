"""The start and the end that all recipes share. Nothing finished is replaced until its successor is whole."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from torch.utils.data import Dataset

from rpgcm.encoders import quiet_transformers
from rpgcm_cli.scoring.publishing import publish
from rpgcm_cli.training.model_card import write_card
from rpgcm_cli.training.schedule import TrainingConfig
from runkit.distributed import world
from runkit.distributed.machine import keep_freed_memory
from runkit.errors import UserError, writing
from runkit.metrics.results import Result
from runkit.runs import staging
from runkit.runs.loggers import Tracking
from runkit.runs.run import start_run
from runkit.runs.run_folder import (
    CONFIG,
    check_resume,
    check_settings,
    published_step,
    saved_steps,
    write_metrics,
)
from runkit.train.fit import Fitted, fit
from runkit.train.module import TrainingModule

log = logging.getLogger(__name__)

MODEL = "model"
# Only a step uses these. A start that took no step would record a change in them, and ignore it.
STEP_SETTINGS = ("optimizer", "loss", "trainer.max_steps")
_INTACT = "the run's checkpoints and its earlier results are intact"


def check_folder(run_dir: Path, record: Mapping[str, Any], fixed: Collection[str]) -> None:
    """Refuse a start that would destroy work, or record settings that it does not use. It changes nothing.

    Args:
        record: The whole config. `fixed` names the keys of it that a resume may not change.
    """
    check_resume(run_dir, record, fixed)
    steps, wanted = saved_steps(run_dir), record["trainer"]["export"]
    if not steps and (run_dir / MODEL).exists():
        raise UserError(
            f"{run_dir / MODEL}: would be replaced, and there is no checkpoint to make it from again: "
            "use a new run_dir, or move it away"
        )
    if not (run_dir / CONFIG).exists() and (run_dir / "lexicon").exists():
        raise UserError(f"{run_dir / 'lexicon'}: is no run's, and would be replaced: use a new run_dir")
    if _only_exports(record):
        if not steps:
            raise UserError(f"{run_dir}: has no checkpoint to export")
        if isinstance(wanted, int) and wanted not in steps:
            raise UserError(f"trainer.export={wanted}: the kept steps are {', '.join(map(str, steps))}")
        check_settings(run_dir, record, ["data.test", "data.max_test"])  # its scores go with the old record
    elif steps and max(*steps, published_step(run_dir)) >= record["trainer"]["max_steps"]:
        check_settings(run_dir, record, [*fixed, *STEP_SETTINGS])


@dataclass(frozen=True)
class TrainingRun:
    """A recipe calls `fit` on every rank, and then `export` and `finish` on rank 0."""

    folder: Path
    loggers: list[Logger]

    def fit(self, module: TrainingModule, train: Dataset[Any], validation: Any, **settings: Any) -> Fitted:
        """As `runkit.train.fit.fit`, in this run's folder."""
        fitted = fit(module, train, validation, run_dir=self.folder, loggers=self.loggers, **settings)
        with world.together():
            reached, published = fitted.metrics["step"], published_step(self.folder)
            if reached < published and (self.folder / MODEL).exists():
                raise UserError(
                    f"{self.folder / MODEL}: is from a run of {published} steps, and the checkpoints reach "
                    f"only step {reached}: move it away to export an earlier step"
                )
        return fitted

    def export(self, save: Callable[[Path], object]) -> Path:
        """Have `save` fill an empty folder. It can be read at the returned path until `finish`."""
        with writing(self.folder / MODEL, _INTACT):
            (folder := staging.staged(self.folder) / MODEL).mkdir()
            save(folder)
        return folder

    def finish(self, metrics: Mapping[str, float], results: Sequence[Result] = ()) -> dict[str, float]:
        """Put the export, its card and its scores in place, all at once. Returns all the metrics."""
        with writing(self.folder, _INTACT):
            new = staging.staged(self.folder)
            record = new / CONFIG if (new / CONFIG).exists() else self.folder / CONFIG
            write_card(record, new / MODEL, metrics, results)
            if results:
                metrics = publish(self.folder, self.loggers, results, metrics)
            else:
                write_metrics(new, metrics)
                staging.commit(self.folder)
        log.info("The model is at %s", self.folder / MODEL)
        return dict(metrics)


@contextmanager
def training_run(
    config: TrainingConfig, record: Mapping[str, Any], fixed: Collection[str]
) -> Iterator[TrainingRun]:
    """Every rank calls this, inside `launch`."""
    quiet_transformers()
    keep_freed_memory()
    tracking = Tracking(**config.logger.model_dump())

    def check(folder: Path) -> None:
        check_folder(folder, record, fixed)

    with start_run(config.run_dir, record, tracking, check, recorded=not _only_exports(record)) as run:
        yield TrainingRun(*run)


def _only_exports(record: Mapping[str, Any]) -> bool:
    return record["trainer"]["max_steps"] == 0 or isinstance(record["trainer"]["export"], int)
