"""Where config files are: the package's folder, and the user's own, which Hydra's --config-dir names."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import yaml

from runkit.errors import UserError
from runkit.files.records import read_text

# A wheel carries the configs inside this package. A checkout has them at its root.
_PACKAGED = Path(__file__).parent / "conf"
CONF = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[1] / "conf"


def take_own_folder(arguments: Sequence[str]) -> tuple[Path | None, list[str]]:
    """The folder of --config-dir, and the other arguments."""
    names, rest, words = [], [], iter(arguments)
    for word in words:
        flag, joined, value = word.partition("=")
        if flag in ("--config-dir", "-cd"):
            names.append(value if joined else next(words, ""))
        else:
            rest.append(word)
    if not names:
        return None, rest
    if len(names) > 1 or not names[0]:
        raise UserError("--config-dir takes one folder")
    own = Path(names[0]).expanduser().absolute()
    if not own.is_dir():
        raise UserError(f"--config-dir {names[0]}: no such folder")
    if not (files := _files(own)):
        raise UserError(
            f"--config-dir {names[0]}: holds no file such as experiment/<name>.yaml or task/<name>.yaml"
        )
    for file in files:
        packaged = CONF / file.relative_to(own)
        if packaged.exists() and read_text(packaged) != read_text(file):
            raise UserError(f"{file}: Hydra would read the package's file of this name instead: rename yours")
    return own, rest


def group_options(group: str, own: Path | None = None) -> str:
    files = (file for folder in filter(None, (CONF, own)) for file in (folder / group).glob("*.yaml"))
    return ", ".join(sorted({file.stem for file in files}))


@contextmanager
def naming_faults(own: Path | None) -> Iterator[None]:
    """Hydra lets the errors of the YAML parser and of the decoder through, and the decoder names no file."""
    try:
        yield
    except yaml.MarkedYAMLError as error:
        if (mark := error.problem_mark) is None:
            raise
        raise UserError(f"{mark.name}, line {mark.line + 1}: not YAML ({error.problem})") from error
    except UnicodeDecodeError:
        for file in _files(own) if own else ():
            read_text(file)
        raise


def _files(own: Path) -> list[Path]:
    return sorted(file for group in CONF.iterdir() for file in (own / group.name).glob("*.yaml"))
