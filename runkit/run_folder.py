"""The folder of one run: its config, metrics, checkpoints and export."""

import json
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from runkit.errors import UserError


@contextmanager
def open_run(
    folder: Path, config: Mapping[str, Any], fixed: Collection[str], record: bool = True
) -> Iterator[None]:
    """Hold the folder for this process, once the config has passed `check_resume`, and record the config."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"{folder}: another process is training in this run_dir") from error
    except OSError as error:
        raise UserError(f"{folder}: cannot be used as run_dir ({error.strerror})") from error
    with lock:
        check_resume(folder, config, fixed)
        if record:
            write_whole(
                folder / "config.yaml", yaml.safe_dump(dict(config), allow_unicode=True, sort_keys=False)
            )
        yield


def check_resume(folder: Path, config: Mapping[str, Any], fixed: Collection[str]) -> None:
    """A folder with checkpoints holds a run to `fixed`. Any run's folder is kept from another kind of run."""
    if saved_checkpoints(folder):
        check_settings(folder, config, ["recipe", *fixed])
    elif (folder / "config.yaml").exists():
        check_settings(folder, config, ["recipe"])


def check_rerun(
    folder: Path, config: Mapping[str, Any], fixed: Collection[str], settled: bool = False
) -> None:
    """`check_resume`, and no other rate for a run with no step left, which would record it and not use it.

    A `settled` run keeps its rate and its number of steps from the moment that it has saved anything.
    """
    check_resume(folder, config, fixed)
    steps = [int(saved.name.removeprefix("step-")) for saved in saved_checkpoints(folder)]
    if max(steps, default=0) >= config["trainer"]["max_steps"] or (
        settled and (steps or is_finished(folder))
    ):
        check_settings(folder, config, [*fixed, "optimizer", "trainer.max_steps"])


def is_finished(folder: Path) -> bool:
    return (folder / "metrics.json").exists()


def check_settings(folder: Path, config: Mapping[str, Any], fixed: Collection[str]) -> None:
    """`fixed` names the keys, or whole sections, that may not differ from those that the folder records.

    A key named "contents" stands for what its section's other keys lead to, such as the text in some files.
    Those keys may change as long as it does not. A mapping may gain keys, but a list is compared whole.
    """
    if not (file := folder / "config.yaml").exists():
        raise UserError(f"{file}: missing, so the results beside it cannot be checked: use a new run_dir")
    try:
        before, now = flatten(yaml.safe_load(file.read_bytes())), flatten(config)
    except (yaml.YAMLError, AttributeError) as error:
        raise UserError(f"{file}: not a run's config: use a new run_dir") from error
    # A key that a later release adds is no change. A section that was null, or has become so, is one.
    nested = {key.rpartition(".")[0] for key in before.keys() ^ now.keys()}
    changed = sorted(
        {key for key in before.keys() & now.keys() if before[key] != now[key]} | (nested & {*before, *now})
    )
    broken = [name for name in fixed if any(_is_in(key, name) for key in changed)]
    sections = [name.removesuffix(".contents") for name in broken]
    if refused := [key for key in changed if any(_is_in(key, name) for name in sections)]:
        refused = ["recipe"] if "recipe" in refused else refused
        details = ", ".join(f"{key} was {before.get(key, 'set')}" for key in refused)
        raise UserError(f"{folder}: cannot resume with other settings ({details}): use a new run_dir")


def saved_checkpoints(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted((folder / "checkpoints").glob("step-" + "[0-9]" * 8))


def write_metrics(folder: Path, metrics: Mapping[str, float]) -> None:
    write_whole(folder / "metrics.json", json.dumps(metrics, indent=2) + "\n")


def write_whole(file: Path, text: str) -> None:
    """A kill leaves the old file or the new one. For the process that holds the run's folder."""
    partial = file.with_suffix(".partial")
    partial.unlink(missing_ok=True)  # in someone else's folder, it may be a link to a file of the user's
    with partial.open("x", encoding="utf-8", newline="") as stream:
        stream.write(text)
        stream.flush()
        os.fsync(stream.fileno())  # or a node's crash could leave an empty file under the real name
    partial.replace(file)


def _is_in(key: str, section: str) -> bool:
    return f"{key}.".startswith(f"{section}.")


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted key, as on the command line."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat
