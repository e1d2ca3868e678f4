"""Hashes that reveal exact duplicates, and MinHash signatures that reveal near ones."""

import hashlib
import re
from functools import cache

import numpy as np
from numpy.typing import NDArray

from rpgcm.hanzi.variants import search_form, variant_table
from rpgcm.pretrain.corpus.store import CODE_POINT, code_points

SHINGLE = 3  # characters: a quatrain with one variant reading is still about 0.7 alike
PERMUTATIONS = 128
BANDS = PERMUTATIONS // 4  # four 16-bit values make one 64-bit key
_NOT_LETTERS = re.compile(r"[\W_]+")
_MULTIPLIERS = np.frombuffer(hashlib.shake_128(b"minhash").digest(4 * PERMUTATIONS), "<u4") | 1


def digests(documents: list[str]) -> NDArray[np.uint64]:
    """A stable 64-bit hash of each document."""
    hashes = (hashlib.blake2b(document.encode(), digest_size=8).digest() for document in documents)
    return np.frombuffer(b"".join(hashes), "<u8")


def signatures(documents: list[str]) -> NDArray[np.uint16]:
    """(documents, PERMUTATIONS). The share of equal values in two rows estimates their Jaccard similarity.

    Punctuation, variant forms and the choice of script make no difference.
    """
    texts = [_NOT_LETTERS.sub("", document).ljust(SHINGLE) for document in documents]
    points = folded_letters()[code_points("".join(texts))].astype(np.uint64)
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


@cache
def folded_letters() -> NDArray[np.uint32]:
    """For each code point, the one that stands for all its variants and scripts, or 0 if it is no letter."""
    table = np.arange(CODE_POINT + 1, dtype=np.uint32)
    table[[point for point in range(0x10000) if not chr(point).isalnum()]] = 0
    listed = "".join(variant_table())
    table[code_points(listed)] = code_points(search_form(listed))
    return table
