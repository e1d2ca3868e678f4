"""Folders that are built once, under a lock, and appear whole or not at all."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)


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
    lock = FileLock(folder.with_name(f".{folder.name}.lock"))
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        log.info("Waiting for the process that holds %s", lock.lock_file)
        held = lock.acquire(poll_interval=0.5)
    with held:
        yield


def build_once(folder: Path, build: Callable[[Path], object]) -> Path:
    """Return `folder`, first calling `build` on an empty scratch folder if it does not exist yet."""
    if folder.exists():  # no lock, so that a read-only cache works
        return folder
    with locked(folder):
        if not folder.exists():
            replace_folder(folder, build)
    return folder


def replace_folder(folder: Path, build: Callable[[Path], object]) -> None:
    """Build beside `folder` and swap the result in. A failed build leaves `folder` as it was."""
    scratch = folder.with_name(f".{folder.name}.partial")
    previous = folder.with_name(f".{folder.name}.previous")
    shutil.rmtree(scratch, ignore_errors=True)  # left by a killed process
    scratch.mkdir(parents=True)
    try:
        build(scratch)
        if folder.exists():
            shutil.rmtree(previous, ignore_errors=True)
            folder.rename(previous)
        scratch.rename(folder)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
