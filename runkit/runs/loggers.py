"""Where metrics go: always a CSV file in the run folder, and W&B unless it is turned off."""

import logging
import signal
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

import wandb
from lightning.pytorch.loggers import Logger
from pydantic import ValidationError

from runkit.errors import UserError, first_line
from runkit.files.atomic import write_whole
from runkit.history import HistoryWriter

log = logging.getLogger(__name__)

# The charts' x axis. W&B's own step may never go back, and ours does after a kill.
STEP = "trainer/global_step"
_PREEMPTED = (128 + signal.SIGTERM, 128 + signal.SIGUSR1)


@dataclass(frozen=True)
class Tracking:
    """The config's `logger` section."""

    wandb_project: str | None = None  # None leaves W&B out
    wandb_entity: str | None = None
    group: str | None = None
    tags: Sequence[str] = ()


@contextmanager
def open_loggers(run_dir: Path, record: Mapping[str, Any], tracking: Tracking) -> Iterator[list[Logger]]:
    """The run's loggers, for rank 0 alone. `record` is its whole config.

    The W&B run ends with the block: as preempted if that is left by `SystemExit(128 + signal)`.
    """
    history = HistoryLogger(run_dir)
    if tracking.wandb_project is None:
        yield [history]
        return
    dashboard, exit_code, excepthook = None, 1, sys.excepthook
    try:
        dashboard = WandbRun(run_dir, record, tracking)
        yield [history, dashboard]
        exit_code = 0
    except SystemExit as stop:
        exit_code = stop.code if isinstance(stop.code, int) else int(stop.code is not None)
        raise
    finally:
        if dashboard is not None:
            dashboard.close(exit_code)
        _end_service()
        sys.excepthook = excepthook  # each of wandb's services adds a hook that prints the traceback again


def log_table(
    loggers: Sequence[Logger], name: str, columns: Sequence[str], rows: Sequence[Sequence[Any]], step: int
) -> None:
    """Show a table in W&B, if that is among the loggers."""
    for logger in loggers:
        if isinstance(logger, WandbRun):
            table = wandb.Table(list(columns), [list(row) for row in rows], allow_mixed_types=True)
            logger.log_metrics({name: table}, step)


class _MetricsOnly(Logger):
    name = None
    version = None

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """The config is recorded when the run opens."""


class HistoryLogger(_MetricsOnly):
    """In place of Lightning's `CSVLogger`, which starts a file at each resume and rewrites it in place."""

    def __init__(self, run_dir: Path) -> None:
        self._writer = HistoryWriter(run_dir)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        assert step is not None
        self._writer.write(metrics, step)


class WandbRun(_MetricsOnly):
    """A run folder's one W&B run. Once it is open, no failure of W&B's stops training.

    SLURM's SIGTERM also ends W&B's service process, just when the trainer must live to save.
    """

    def __init__(self, run_dir: Path, record: Mapping[str, Any], tracking: Tracking) -> None:
        # Under a key of its own: an agent's values overwrite top-level keys, and when it resumes a trial, it
        # passes each top-level key as an argument.
        self._config = {"settings": dict(record)}
        self._settings = _settings(run_dir, tracking)
        self._unsent: list[dict[str, Any]] = []
        online = wandb.setup().settings.mode == "online"
        logged_in = online and wandb.login(prompt=False, verify=False)
        try:
            self._run = self._open("offline" if online and not logged_in else None)
        except wandb.Error as error:  # the server refuses, or a shared home logs in a node with no network
            log.warning("W&B could not be used online (%s)", first_line(error))
            _end_service()
            self._run = self._open("offline")
        if self._run.offline:
            log.info("W&B is offline. To upload the run: wandb sync %s", run_dir / "wandb")
        elif not self._run.disabled:
            log.info("W&B: %s", self._run.url)

    def log_metrics(self, metrics: Mapping[str, Any], step: int | None = None) -> None:
        try:
            self._run.log({**metrics, STEP: step})
        except Exception as error:
            if not self._unsent:
                log.warning("W&B failed at step %s (%s). Training goes on.", step, first_line(error))
            numbers = {name: value for name, value in metrics.items() if not isinstance(value, wandb.Table)}
            self._unsent.append(numbers | {STEP: step})

    def close(self, exit_code: int) -> None:
        try:
            try:
                self._finish(exit_code)
            except Exception:  # the service is gone, and left the run as failed: a new one corrects that
                _end_service()
                self._run = self._open("offline" if self._run.offline else None)
                for row in self._unsent:
                    self._run.log(row)
                self._finish(exit_code)
        except Exception as error:
            log.warning("The W&B run could not be closed (%s)", first_line(error))

    def _open(self, mode: Literal["offline"] | None) -> wandb.Run:
        run = wandb.init(config=self._config, mode=mode, settings=self._settings.model_copy())
        run.define_metric(STEP)
        run.define_metric("*", step_metric=STEP)
        return run

    def _finish(self, exit_code: int) -> None:
        if exit_code in _PREEMPTED:
            self._run.mark_preempting()
        self._run.finish(exit_code)


def _settings(run_dir: Path, tracking: Tracking) -> wandb.Settings:
    inherited = wandb.setup().settings
    identity: dict[str, Any] = {}
    if inherited.sweep_id:  # the agent's run id, project and entity are in the environment
        _run_id(run_dir, inherited.run_id)
    else:
        identity = {"run_id": _run_id(run_dir), "project": tracking.wandb_project}
        identity |= {"entity": tracking.wandb_entity} if tracking.wandb_entity else {}
    try:
        return wandb.Settings(
            **identity,
            root_dir=str(run_dir.absolute()),
            git_root=str(Path.cwd()),  # for the commit: run_dir is often outside the checkout
            run_name=run_dir.resolve().name,
            run_group=tracking.group,
            run_tags=tuple(tracking.tags),
            resume="allow",  # offline too, or `wandb sync` would count each start's steps from 0
            finish_timeout=300,  # seconds for which a lost network may hold the job's GPUs
            silent=True,
            console="off",
        )
    except wandb.errors.UsageError as error:
        raise UserError(f"logger: {first_line(error)}") from error
    except ValidationError as error:
        raise UserError(f"logger: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from error


def _run_id(run_dir: Path, given: str | None = None) -> str:
    """The folder's run id, which is on disk, whole, before W&B hears of it."""
    file = run_dir / "wandb_id"
    kept = file.read_text().strip() if file.exists() else ""
    run_id = given or kept or uuid4().hex[:12]
    if run_id != kept:
        write_whole(file, run_id)
    return run_id


def _end_service() -> None:
    """So that the next run starts afresh. wandb raises or exits here if its service has died."""
    with suppress(Exception, SystemExit):
        wandb.teardown()
