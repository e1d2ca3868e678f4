"""The folder of one run: its config, metrics, checkpoints and export."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import yaml

from runkit.errors import UserError, first_line
from runkit.files.atomic import write_whole
from runkit.files.locks import Held, lock
from runkit.runs.staging import METRICS, settle

CONFIG = "config.yaml"
# The values of a run that was recorded before these keys existed.
_ONCE_IMPLIED = {"optimizer.name": "adamw", "batch.short_steps": 0}


@contextmanager
def hold_folder(folder: Path) -> Iterator[None]:
    """Keep other processes out of a run's folder, and clear up after any that was killed in it."""
    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(lock(folder / ".lease", wait=False))
        except Held as error:
            raise UserError(f"{folder}: another process is using this run_dir ({error})") from error
        except OSError as error:
            raise UserError(f"{folder}: cannot be used as run_dir ({error.strerror})") from error
        settle(folder)
        try:
            yield
        finally:
            settle(folder)


@contextmanager
def open_run(
    folder: Path, config: Mapping[str, Any], fixed: Collection[str], record: bool = True
) -> Iterator[None]:
    """Hold the folder for this process, once the config has passed `check_resume`, and record the config."""
    with hold_folder(folder):
        check_resume(folder, config, fixed)
        if record:
            write_config(folder, config)
        yield


def check_resume(folder: Path, config: Mapping[str, Any], fixed: Collection[str]) -> None:
    """A folder with checkpoints holds a run to `fixed`. Any run's folder is kept from another kind of run."""
    if saved_checkpoints(folder):
        check_settings(folder, config, ["recipe", *fixed])
    elif (folder / CONFIG).exists():
        check_settings(folder, config, ["recipe"])


def is_finished(folder: Path) -> bool:
    """Whether it has results, and has not been given more steps since."""
    if not (folder / METRICS).exists():
        return False
    wanted = flatten(read_mapping(folder / CONFIG)).get("trainer.max_steps") or 0
    return bool(read_mapping(folder / METRICS).get("step", wanted) >= wanted)


def published_step(folder: Path) -> int:
    """How many steps the run had taken when its results were written, or 0."""
    return int(read_mapping(folder / METRICS).get("step", 0))


def read_mapping(file: Path) -> dict[str, Any]:
    """A run's config or metrics, which are empty if it has none."""
    try:
        content = (json.loads if file.suffix == ".json" else yaml.safe_load)(file.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise UserError(f"{file}: could not be read ({first_line(error)})") from error
    if not isinstance(content, dict):
        raise UserError(f"{file}: not a mapping of names to values")
    return content


def check_settings(folder: Path, config: Mapping[str, Any], fixed: Collection[str]) -> None:
    """`fixed` names the keys, or whole sections, that may not differ from those that the folder records.

    A key named "contents" stands for what its section's other keys lead to, such as the text in some files.
    Those keys may change as long as it does not. A mapping may gain keys, but a list is compared whole.
    """
    if not (file := folder / CONFIG).exists():
        raise UserError(f"{file}: missing, so the results beside it cannot be checked: use a new run_dir")
    try:
        before, now = flatten(read_mapping(file)), flatten(config)
    except UserError as error:
        raise UserError(f"{file}: not a run's config: use a new run_dir") from error
    if "recipe" in now and "recipe" not in before:
        raise UserError(f"{file}: not a run's config: use a new run_dir")
    before = {key: value for key, value in _ONCE_IMPLIED.items() if key in now} | before
    # Any other key that a later release adds is no change.
    # A section that was null, or has become so, is one.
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


def saved_steps(folder: Path) -> list[int]:
    return [int(saved.name.removeprefix("step-")) for saved in saved_checkpoints(folder)]


def write_config(folder: Path, config: Mapping[str, Any]) -> None:
    write_whole(folder / CONFIG, yaml.safe_dump(dict(config), allow_unicode=True, sort_keys=False))


def write_metrics(folder: Path, metrics: Mapping[str, float]) -> None:
    write_whole(folder / METRICS, json.dumps(metrics, indent=2) + "\n")


def _is_in(key: str, section: str) -> bool:
    return f"{key}.".startswith(f"{section}.")


def flatten(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """By dotted key, as on the command line."""
    flat: dict[str, Any] = {}
    for key, value in config.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat
