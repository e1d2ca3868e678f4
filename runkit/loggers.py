"""Where metrics go: always a CSV file in the run folder, and W&B unless it is turned off."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from lightning.pytorch.loggers import CSVLogger, Logger, WandbLogger


@contextmanager
def open_loggers(
    run_dir: Path, config: Mapping[str, Any], wandb_project: str | None
) -> Iterator[list[Logger]]:
    """W&B is online for a user who is logged in and offline for any other. Its run ends with the block."""
    loggers: list[Logger] = [CSVLogger(run_dir, name="logs", flush_logs_every_n_steps=1)]
    if wandb_project is None:
        yield loggers
        return

    import wandb

    identity = run_dir / "wandb_id"
    if not identity.exists():
        identity.write_text(uuid4().hex[:12])
    logged_in = wandb.login(prompt=False, verify=False)
    with wandb.init(
        project=wandb_project,
        name=run_dir.name,
        id=identity.read_text(),
        dir=run_dir,
        config=dict(config),
        resume="allow" if logged_in else None,
        mode=None if logged_in else "offline",
        settings=wandb.Settings(silent=True, console="off"),
    ) as run:
        yield [*loggers, WandbLogger(experiment=run)]
