"""Passages that training documents share with held-out ones, which are cut out of training.

Documents are compared whole for duplicates, which misses a book beside its own chapters, or a quoted poem.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rpgcm.pretrain.corpus.duplicates import folded_letters
from rpgcm.pretrain.corpus.store import code_points

PASSAGE = 20  # letters in a row: a quatrain. Marks, spaces and variant forms make no difference
_CLOSING = " 。？！，、；：.?!,;:”’」』》）"

Hashes = NDArray[np.uint64]


def passage_hashes(batches: Iterable[list[str]]) -> Hashes:
    """Sorted, with one for every run of `PASSAGE` letters."""
    hashes = np.concatenate([np.empty(0, np.uint64), *(_runs(documents)[0] for documents in batches)])
    hashes.sort()
    return hashes


def without_shared(documents: list[str], heldout: Hashes) -> list[str]:
    """What is left of the documents. One that loses its middle becomes two, and scraps are dropped."""
    if not len(heldout):
        return documents
    hashes, starts, stops = _runs(documents)
    order = hashes.argsort()  # sorted keys are found several times as fast
    places = heldout.searchsorted(hashes[order]).clip(max=len(heldout) - 1)
    shared = np.sort(order[heldout[places] == hashes[order]])
    starts, stops = starts[shared], stops[shared]
    edges = np.cumsum([0, *map(len, documents)])
    left = []
    for document, edge, (first, last) in zip(
        documents, edges, pairwise(starts.searchsorted(edges)), strict=False
    ):
        if first == last:
            left.append(document)
            continue
        begins, ends = [0, *(stops[first:last] - edge)], [*(starts[first:last] - edge), len(document)]
        parts = (
            document[begin:end].lstrip(_CLOSING).rstrip() for begin, end in zip(begins, ends, strict=True)
        )
        left += [part for part in parts if len(part) >= PASSAGE]
    return left


def _runs(documents: list[str]) -> tuple[Hashes, NDArray[np.int64], NDArray[np.int64]]:
    """Each run's hash, and where it starts and stops in the documents laid end to end."""
    points = folded_letters()[code_points("".join(documents))]
    positions = np.flatnonzero(points)
    letters = points[positions].astype(np.uint64)
    count = max(len(letters) - PASSAGE + 1, 0)
    hashes = np.zeros(count, np.uint64)
    for offset in range(PASSAGE):
        hashes = (hashes + letters[offset : offset + count]) * np.uint64(0x9E3779B97F4A7C15)
    owners = np.cumsum([len(document) for document in documents]).searchsorted(positions, "right")
    inside = owners[:count] == owners[PASSAGE - 1 :]
    return hashes[inside], positions[:count][inside], positions[PASSAGE - 1 :][inside] + 1
