"""Where metrics go: always a CSV file in the run folder, and W&B unless it is turned off."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

from lightning.pytorch.loggers import Logger, WandbLogger

from runkit.history import HistoryWriter


@dataclass(frozen=True)
class Tracking:
    """The config's `logger` section."""

    wandb_project: str | None = None  # None leaves W&B out
    wandb_entity: str | None = None
    group: str | None = None
    tags: Sequence[str] = ()


@contextmanager
def open_loggers(run_dir: Path, record: Mapping[str, Any], tracking: Tracking) -> Iterator[list[Logger]]:
    """The run's loggers, for rank 0 alone. `record` is its whole config. The W&B run ends with the block."""
    history = HistoryLogger(run_dir)
    if tracking.wandb_project is None:
        yield [history]
        return

    import wandb

    identity = run_dir / "wandb_id"
    if not identity.exists():
        identity.write_text(uuid4().hex[:12])
    logged_in = wandb.login(prompt=False, verify=False)
    with wandb.init(
        project=tracking.wandb_project,
        entity=tracking.wandb_entity,
        group=tracking.group,
        tags=tracking.tags,
        name=run_dir.name,
        id=identity.read_text(),
        dir=run_dir,
        config=dict(record),
        resume="allow" if logged_in else None,
        mode=None if logged_in else "offline",
        settings=wandb.Settings(silent=True, console="off"),
    ) as run:
        yield [history, WandbLogger(experiment=run)]


def log_table(
    loggers: Sequence[Logger], name: str, columns: Sequence[str], rows: Sequence[Sequence[Any]], step: int
) -> None:
    """Show a table in W&B, if that is among the loggers."""
    for logger in loggers:
        if isinstance(logger, WandbLogger):
            logger.log_table(name, list(columns), [list(row) for row in rows], step=step)


class HistoryLogger(Logger):
    """In place of Lightning's `CSVLogger`, which starts a file at each resume and rewrites it in place."""

    name = "history"
    version = None

    def __init__(self, run_dir: Path) -> None:
        self._writer = HistoryWriter(run_dir)

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        assert step is not None
        self._writer.write(metrics, step)

    def log_hyperparams(self, *_: Any, **__: Any) -> None:
        """They are in the run's config.yaml."""
