"""A run's checkpoint: written whole or not at all, versioned, and never replaced by broken weights."""

import os
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.plugins import TorchCheckpointIO

from runkit.errors import UserError, first_line

FORMAT_VERSION = 1


class CheckpointFiles(TorchCheckpointIO):
    """Lightning writes to the temporary folder and then moves, which across file systems is a plain copy."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        partial = Path(path).with_suffix(".partial")
        try:
            partial.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                torch.save(checkpoint | {"format_version": FORMAT_VERSION}, file)
                file.flush()
                os.fsync(file.fileno())
        except (OSError, RuntimeError) as error:  # torch reports a full disk as the latter
            partial.unlink(missing_ok=True)
            raise UserError(
                f"{path}: could not be written ({first_line(error)}); is the disk full?"
            ) from error
        partial.replace(path)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        try:
            checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            version = checkpoint["format_version"]
        except (OSError, RuntimeError, EOFError, KeyError, UnpicklingError) as error:
            raise UserError(f"{path}: not a readable checkpoint ({first_line(error)})") from error
        if version > FORMAT_VERSION:
            raise UserError(f"{path}: format version {version} needs a newer release of rpgcm")
        return checkpoint


class Checkpointer(Callback):
    """Saves every few steps. A checkpoint always stands for a whole number of steps."""

    def __init__(self, file: Path, every: int) -> None:
        self.file, self.every = file, every
        self._saved: int | None = None  # the step that is on disk, or at which training began

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._saved = trainer.global_step

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        if trainer.global_step % self.every == 0:
            self.save(trainer)

    def save(self, trainer: Trainer) -> None:
        if trainer.global_step == self._saved:
            return
        if not all(parameter.isfinite().all() for parameter in trainer.lightning_module.parameters()):
            raise UserError(f"The weights are not finite by step {trainer.global_step}: lower optimizer.lr")
        trainer.save_checkpoint(self.file)
        self._saved = trainer.global_step

    def on_load_checkpoint(
        self, trainer: Trainer, module: LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        # Lightning finds step boundaries by counting micro-batches. The saved count is wrong if the run was
        # stopped inside a step, or now splits its steps differently.
        done = checkpoint["global_step"] * trainer.accumulate_grad_batches
        progress = checkpoint["loops"]["fit_loop"]["epoch_loop.batch_progress"]
        for scope in ("total", "current"):
            progress[scope] = dict.fromkeys(progress[scope], done)
