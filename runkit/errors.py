"""The error that commands print as one line, without a traceback."""

import errno
import importlib
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from safetensors import SafetensorError

if TYPE_CHECKING:
    from pydantic import ValidationError


class UserError(Exception):
    """Something the user can fix. The message is one line: the file or key, the cause, what to do."""


class SharedError(UserError):
    """A `UserError` that every rank of a run raises at once, so that only one need report it."""


class Waiting(UserError):
    """Not a fault: the job goes on once the user has done what the message says."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UserError(f"{error.name} is not installed: run `pip install {_packages(extra)}`") from error


def _packages(extra: str) -> str:
    """By their own names: a wheel's user has no checkout, and an index's `rpgcm` would be a stranger's."""
    try:
        requirements = [line.partition(";") for line in metadata.requires("rpgcm") or ()]
    except metadata.PackageNotFoundError:
        requirements = []
    names = [name.strip() for name, _, marker in requirements if extra in re.findall(r"\w+", marker)]
    return shlex.join(names or [f".[{extra}]"])


def first_line(error: BaseException) -> str:
    """The gist of a library's error, to quote in a `UserError`."""
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def first_fault(error: "ValidationError") -> str:
    """The first field that pydantic refused, and why."""
    first = error.errors()[0]
    return ": ".join([*map(str, first["loc"]), first["msg"]])


def full_disk(error: BaseException) -> str | None:
    """What to tell the user, if the error comes of a full disk. Some libraries keep only its text."""
    place = f"{error.filename}: " if isinstance(error, OSError) and error.filename else ""
    for code, cause in ((errno.ENOSPC, "the disk is full"), (errno.EDQUOT, "the disk quota is used up")):
        if f"[Errno {code}]" in str(error) or f"(os error {code})" in str(error):
            return f"{place}{cause}: free some space and run the same command again"
    return None


@contextmanager
def writing(place: Path, advice: str) -> Iterator[None]:
    """Turn a failure to write into a `UserError`."""
    try:
        yield
    except (OSError, SafetensorError) as error:
        cause = full_disk(error) or first_line(error)
        raise UserError(f"{place}: could not be written ({cause}): {advice}") from error
