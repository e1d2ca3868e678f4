"""Exact and near duplicates, by MinHash with banding.

Signatures are computed for a batch at a time and kept on disk, and buckets are found by sorting one band
at a time. Memory is some tens of bytes a document, where an index of Python objects takes kilobytes.
"""

import hashlib
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from opencc import OpenCC

from rpgcm.pretrain.corpus.store import code_points

SHINGLE = 3  # characters: a quatrain with one variant reading is still about 0.7 alike
PERMUTATIONS = 128
BANDS = PERMUTATIONS // 4  # four 16-bit values make one 64-bit key
_COMPARED_AT_ONCE = 1 << 14
_NOT_LETTERS = re.compile(r"[\W_]+")
_MULTIPLIERS = np.frombuffer(hashlib.shake_128(b"minhash").digest(4 * PERMUTATIONS), "<u4") | 1


def digests(documents: list[str]) -> NDArray[np.uint64]:
    """A stable 64-bit hash of each document."""
    hashes = (hashlib.blake2b(document.encode(), digest_size=8).digest() for document in documents)
    return np.frombuffer(b"".join(hashes), "<u8")


def signatures(documents: list[str]) -> NDArray[np.uint16]:
    """(documents, PERMUTATIONS). The share of equal values in two rows estimates their Jaccard similarity.

    Punctuation and the choice of simplified or traditional script make no difference.
    """
    texts = [_NOT_LETTERS.sub("", document).ljust(SHINGLE) for document in documents]
    points = code_points("".join(texts))
    points = np.where(points < 0x10000, _simplified()[points & 0xFFFF], points).astype(np.uint64)
    counts = np.array([len(text) - SHINGLE + 1 for text in texts])
    # A shingle starts at every position but the last two of each text.
    positions = np.arange(counts.sum()) + np.repeat(np.arange(len(texts)) * (SHINGLE - 1), counts)
    shingles = np.zeros(len(positions), np.uint64)
    for offset in range(SHINGLE):
        shingles = (shingles ^ points[positions + offset]) * np.uint64(0x9E3779B97F4A7C15)
        shingles ^= shingles >> np.uint64(32)
    hashes, firsts = shingles.astype(np.uint32) | np.uint32(1), counts.cumsum() - counts
    minima = [np.minimum.reduceat(hashes * multiplier, firsts) for multiplier in _MULTIPLIERS]
    return (np.stack(minima, axis=1) >> 1).astype(np.uint16)


def repeats(keys: NDArray[np.uint64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The positions whose key has occurred before, and where each first occurred."""
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    earliest = first[inverse]
    later = np.flatnonzero(earliest != np.arange(len(keys)))
    return later, earliest[later]


class SignatureFiles:
    """Every document's signature, stored both by document and by band."""

    def __init__(self, folder: Path) -> None:
        self.rows = folder / "signatures"
        self.bands = [folder / f"band-{band}" for band in range(BANDS)]

    def append(self, rows: NDArray[np.uint16]) -> None:
        for path, values in [(self.rows, rows), *zip(self.bands, rows.view(np.uint64).T, strict=True)]:
            with path.open("ab") as file:
                file.write(values.tobytes())

    def near_duplicates(self, threshold: float) -> NDArray[np.bool_]:
        """Whether each document is at least `threshold` similar to an earlier one."""
        rows = np.memmap(self.rows, np.uint16, mode="r").reshape(-1, PERMUTATIONS)
        duplicate = np.zeros(len(rows), bool)
        for later, earlier in self._candidates():
            later, earlier = later[~duplicate[later]], earlier[~duplicate[later]]
            duplicate[later] = (rows[later] == rows[earlier]).mean(axis=1) >= threshold
        return duplicate

    def _candidates(self) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        for path in self.bands:
            later, earlier = repeats(np.fromfile(path, np.uint64))
            for start in range(0, len(later), _COMPARED_AT_ONCE):
                yield later[start : start + _COMPARED_AT_ONCE], earlier[start : start + _COMPARED_AT_ONCE]


@cache
def _simplified() -> NDArray[np.uint32]:
    """The simplified form of each code point below 0x10000, or the code point itself."""
    table = np.arange(0x10000, dtype=np.uint32)
    forms = OpenCC("t2s").convert("\n".join(map(chr, range(0x3400, 0xA000)))).split("\n")
    table[0x3400:0xA000] = [ord(form[0]) for form in forms]
    return table
