"""The folder of one run: its config, metrics, checkpoints and export."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from runkit.errors import UserError


@contextmanager
def open_run(folder: Path, config: Mapping[str, Any], fixed: Collection[str]) -> Iterator[bool]:
    """Hold the folder for this process, record the config, and yield whether there is a checkpoint.

    `fixed` names the keys, or whole sections, that may not differ from those of the run being resumed.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"{folder}: another process is training in this run_dir") from error
    except OSError as error:
        raise UserError(f"{folder}: cannot be used as run_dir ({error.strerror})") from error
    with lock:
        file = folder / "config.yaml"
        resuming = checkpoint_file(folder).exists()
        if resuming and not file.exists():
            raise UserError(
                f"{file}: missing, so the checkpoint beside it cannot be checked: use a new run_dir"
            )
        if resuming:
            before, now = _flat(yaml.safe_load(file.read_bytes())), _flat(config)
            changed = [
                key
                for key in sorted(before.keys() & now.keys())  # a key that a later release adds is no change
                if before[key] != now[key] and any(f"{key}.".startswith(f"{name}.") for name in fixed)
            ]
            if changed:
                details = ", ".join(f"{key} was {before[key]}" for key in changed)
                raise UserError(f"{folder}: cannot resume with other settings ({details}): use a new run_dir")
        _write(file, yaml.safe_dump(dict(config), allow_unicode=True, sort_keys=False))
        yield resuming


def checkpoint_file(folder: Path) -> Path:
    return folder / "checkpoints" / "last.ckpt"


def write_metrics(folder: Path, metrics: Mapping[str, float]) -> None:
    _write(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")


def _write(file: Path, text: str) -> None:
    partial = file.with_suffix(".partial")
    partial.write_text(text, encoding="utf-8")
    partial.replace(file)


def _flat(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= _flat(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat
