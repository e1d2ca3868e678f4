"""Equal keys among more than fit in memory. Keys are dealt into files by value, and each file is sorted."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

AT_ONCE = 1 << 18
_MAX_FILES = 512  # all are open at once
_RECORD = np.dtype([("key", "<u8"), ("position", "<i8")])

Pairs = tuple[NDArray[np.int64], NDArray[np.int64]]


def repeats(chunks: Iterable[NDArray[np.uint64]], total: int, scratch: Path) -> Iterator[Pairs]:
    """The positions whose key has occurred before, and where each first occurred. Keys must be hashes."""
    shutil.rmtree(scratch, ignore_errors=True)  # left by a killed process
    scratch.mkdir()
    try:
        _deal(chunks, min(-(-total // AT_ONCE), _MAX_FILES), scratch)
        for path in scratch.iterdir():
            yield from _repeats_in(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _deal(chunks: Iterable[NDArray[np.uint64]], parts: int, folder: Path) -> None:
    with ExitStack() as stack:
        files = [stack.enter_context((folder / str(part)).open("wb")) for part in range(parts)]
        start = 0
        for keys in chunks:
            records = np.empty(len(keys), _RECORD)
            records["key"], records["position"] = keys, np.arange(start, start + len(keys))
            start += len(keys)
            part = (keys % parts).astype(np.uint16)
            ends = np.bincount(part, minlength=parts).cumsum()
            for file, dealt in zip(
                files, np.split(records[part.argsort(kind="stable")], ends[:-1]), strict=True
            ):
                file.write(dealt.tobytes())


def _repeats_in(path: Path) -> Iterator[Pairs]:
    """All copies of a key are in one file, which may so be of any size: only its distinct keys are held."""
    firsts = np.empty(0, _RECORD)
    with path.open("rb") as file:
        while content := file.read(AT_ONCE * _RECORD.itemsize):
            records = np.concatenate([firsts, np.frombuffer(content, _RECORD)])
            _, first, inverse = np.unique(records["key"], return_index=True, return_inverse=True)
            firsts = records[first]
            earliest = firsts["position"][inverse]
            later = earliest != records["position"]
            yield records["position"][later], earliest[later]
