"""Folders that are built once, under a lock, and appear whole or not at all."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from runkit.errors import writing
from runkit.files.atomic import replace_folder
from runkit.files.locks import lock


def cache_root() -> Path:
    """`$RPGCM_CACHE`, or `~/.cache/rpgcm`."""
    return Path(os.environ.get("RPGCM_CACHE") or "~/.cache/rpgcm").expanduser()


def fingerprint(*parts: object) -> str:
    """A short stable name for JSON-like values. Paths count as their text."""
    text = json.dumps(parts, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Keep other processes, on any machine, out of `folder`. The lock dies with its holder."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with lock(folder.with_name(f".{folder.name}.lease")):
        yield


def build_once(folder: Path, build: Callable[[Path], object]) -> Path:
    """Return `folder`, first calling `build` on an empty scratch folder if it does not exist yet."""
    if folder.exists():  # no lock, so that a read-only cache works
        return folder
    with locked(folder):
        if not folder.exists():
            replace_folder(folder, build)
    return folder


def cached(place: str, build: Callable[[Path], object]) -> Path:
    """`build_once`, for a folder under `cache_root`."""
    folder = cache_root() / place
    with writing(folder, "RPGCM_CACHE can name another folder"):
        return build_once(folder, build)
