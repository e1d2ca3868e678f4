"""The prepared corpus on disk: a manifest, and shards of flagged code points."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError

from runkit.errors import UserError, first_fault
from runkit.files.cache import fingerprint
from runkit.files.records import Record, read_json

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
SHARD_CHARACTERS = 1 << 26
DTYPE = np.dtype("<u4")

CODE_POINT = (1 << 21) - 1
WORD_START = 1 << 30
DOCUMENT_START = 1 << 31

Split = Literal["train", "heldout"]
SPLITS: tuple[Split, Split] = ("train", "heldout")


def code_points(text: str) -> NDArray[np.uint32]:
    return np.frombuffer(text.encode("utf-32-le"), DTYPE)


def shard_path(folder: Path, index: int) -> Path:
    return folder / f"{index:05}.u32"


def shards(values: NDArray[np.uint32], length: int, shard_characters: int) -> Iterator[tuple[int, bytes]]:
    """What `values` add to each shard of a stream of `length`. Every shard but the last is full."""
    while len(values):
        index, used = divmod(length, shard_characters)
        head, values = np.split(values, [shard_characters - used])
        yield index, head.astype(DTYPE).tobytes()
        length += len(head)


class Stream:
    """The documents of one split and category, end to end."""

    def __init__(self, folder: Path, length: int, shard_characters: int) -> None:
        self.folder = folder
        self.length = length
        self.shard_characters = shard_characters
        self._shards: dict[int, NDArray[np.uint32]] = {}

    def __len__(self) -> int:
        return self.length

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_shards": {}}

    def read(self, start: int, stop: int) -> NDArray[np.uint32]:
        """A copy of the values from `start` up to `stop`. Like a slice, it ends where the stream does."""
        if start < 0:
            raise IndexError(f"negative position {start}")
        stop = min(stop, self.length)
        parts = [np.empty(0, np.uint32)]
        while start < stop:
            index, offset = divmod(start, self.shard_characters)
            parts.append(self._shard(index)[offset : offset + stop - start])
            start += len(parts[-1])
        return np.concatenate(parts)

    def _shard(self, index: int) -> NDArray[np.uint32]:
        if index not in self._shards:
            path = shard_path(self.folder, index)
            length = min(self.shard_characters, self.length - index * self.shard_characters)
            if not path.is_file() or path.stat().st_size != length * DTYPE.itemsize:
                raise UserError(f"{path}: missing or damaged: delete {path.parents[2]} and prepare it again")
            self._shards[index] = np.asarray(np.memmap(path, DTYPE, mode="r"))
        return self._shards[index]


class _Manifest(BaseModel):
    settings: dict[str, Any]
    categories: list[str]
    character_counts: dict[str, int]
    stats: dict[str, Any]
    lengths: dict[Split, dict[str, NonNegativeInt]]
    shard_characters: PositiveInt


class Corpus:
    """A prepared corpus. Opening one reads only its manifest."""

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder)
        if not (path := self.folder / MANIFEST).is_file():
            raise UserError(f"{self.folder}: not a prepared corpus: it has no {MANIFEST}")
        record = Record(str(path), next(read_json(path), ("", {}))[1])
        record.check_version(FORMAT_VERSION)
        try:
            manifest = _Manifest.model_validate(record.fields)
        except ValidationError as error:
            raise record.error(f"not a prepared corpus's manifest ({first_fault(error)})") from error
        if any(manifest.lengths.get(split, {}).keys() != set(manifest.categories) for split in SPLITS):
            raise record.error("its lengths are not those of its categories: prepare the corpus again")
        self.settings, self.categories, self.stats = manifest.settings, manifest.categories, manifest.stats
        self.character_counts = manifest.character_counts
        self._lengths, self._shard_characters = manifest.lengths, manifest.shard_characters

    def signature(self) -> str:
        """The same for the same text in the same order and words, wherever it lies. It reads only samples."""
        streams = [self.stream(split, category) for split in SPLITS for category in self.categories]
        samples = [
            zlib.crc32(stream.read(start, start + 256).tobytes())
            for stream in streams
            for start in range(0, len(stream), max(len(stream) // 128, 256))
        ]
        return fingerprint(self.character_counts, self._lengths, samples)

    def stream(self, split: Split, category: str) -> Stream:
        return Stream(self.folder / split / category, self._lengths[split][category], self._shard_characters)
