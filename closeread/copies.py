"""Texts that are copies of one another, in whole or in part, and so may not be on both sides of a split.

Punctuation, spacing, script and letter case make no difference. Beyond that, two texts are copies if half of
the shorter one's runs of 8 characters are in the other.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from closeread.letters import letters
from closeread.overlap import BOILERPLATE, COPY, RUN, joined_names
from runkit.files.names import plain

_MOST_RUNS = 4_000_000  # of a larger set, a sample of about this many is compared
_BLOCK = 2048  # texts at a time
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def wordings(texts: Sequence[str]) -> list[str]:
    """Each text as it is compared. Converting each character once is much faster than each text."""
    characters = {character for text in texts for character in text}
    table = {ord(character): letters(plain(character), digits=True) for character in characters}
    return [text.translate(table) for text in texts]


def join_copies(groups: Sequence[str], *texts: Sequence[str]) -> list[str]:
    """Each row's group, once the groups of copies are joined. `texts` has a list for each part of a row."""
    links = ((groups[one], groups[other]) for part in texts for one, other in _links(part))
    names = joined_names(groups, links)
    return [names[group] for group in groups]


def copies_among(texts: Sequence[str], others: Sequence[str]) -> set[int]:
    """The indices of the `texts` that are a copy of one of the `others`."""
    everything, count = wordings([*others, *texts]), len(others)
    distinct = list(dict.fromkeys(filter(None, everything)))
    theirs = set(everything[:count]) - {""}
    found = theirs | {distinct[two] for one, two in _overlaps(distinct) if distinct[one] in theirs}
    return {index for index, wording in enumerate(everything[count:]) if wording in found}


def _links(texts: Sequence[str]) -> Iterator[tuple[int, int]]:
    firsts: dict[str, int] = {}
    for index, wording in enumerate(wordings(texts)):
        if wording and firsts.setdefault(wording, index) != index:
            yield firsts[wording], index
    indices = [*firsts.values()]
    yield from ((indices[one], indices[other]) for one, other in _overlaps([*firsts]))


def _overlaps(texts: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Pairs of indices, the lower first."""
    if not texts:
        return
    stride = math.ceil(sum(map(len, texts)) / _MOST_RUNS)
    blocks = [_runs(texts[start : start + _BLOCK], start, stride) for start in range(0, len(texts), _BLOCK)]
    hashes, owners = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    runs, columns = np.unique(hashes, return_inverse=True)
    # [texts, runs]. A run that a text repeats counts once.
    held = csr_array((np.ones(len(owners), bool), (owners, columns)), (len(texts), len(runs))).astype(
        np.int32
    )
    # A run that many texts have is a formula or a prompt's fixed words, and counts for nothing.
    holders = held.sum(axis=0)
    held = held[:, np.flatnonzero(holders <= min(BOILERPLATE, max(4, len(texts) // 10)))]
    sizes, transposed = held.sum(axis=1), held.T.tocsr()
    fewest = min(stride, 3)  # one sampled run says too little
    for start in range(0, len(texts), _BLOCK):
        shared = (held[start : start + _BLOCK] @ transposed).tocoo()
        one, other = shared.row + start, shared.col
        needed = np.maximum(COPY * np.minimum(sizes[one], sizes[other]), fewest)
        is_copy = (one < other) & (shared.data >= needed)
        yield from zip(one[is_copy].tolist(), other[is_copy].tolist(), strict=True)


def _runs(texts: Sequence[str], first: int, stride: int) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
    """The hash of each run, and its text's index. A run is sampled by its hash, so copies keep the same."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
    owners = first + np.repeat(np.arange(len(texts)), [len(text) for text in texts])
    count = max(len(codes) - RUN + 1, 0)
    hashes = np.zeros(count, np.uint64)
    for offset in range(RUN):
        hashes = (hashes + codes[offset : offset + count]) * _MULTIPLIER
    kept = (owners[:count] == owners[RUN - 1 :]) & ((hashes >> 32) % stride == 0)
    return hashes[kept], owners[:count][kept]
