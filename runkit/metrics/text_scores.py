"""BLEU-4 and ROUGE-L from numbers that add up over sentences, so that a bootstrap can resample them."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics import BLEU

Totals = NDArray[np.float64]  # [..., statistic]

_REMEMBERED = 2**17  # sentences: a score, its interval and a paired test all count the same ones
_SENTENCES = BLEU(tokenize="zh", effective_order=True)  # only its counts are used, which the order leaves be


class TextMetric(NamedTuple):
    statistics: Callable[[str, str], tuple[float, ...]]  # of a translation and its reference
    score: Callable[[Totals], Totals]


@lru_cache(_REMEMBERED)
def _ngrams(translation: str, reference: str) -> tuple[float, ...]:
    found = _SENTENCES.sentence_score(translation, [reference])
    return (*found.counts, *found.totals, found.sys_len, found.ref_len)


def _bleu(totals: Totals) -> Totals:
    def corpus(sums: Totals) -> float:
        *ngrams, length, wanted = map(int, sums)
        return min(BLEU.compute_bleu(ngrams[:4], ngrams[4:], length, wanted, "exp").score / 100, 1.0)

    return np.apply_along_axis(corpus, -1, totals)


@lru_cache(_REMEMBERED)
def _rouge_l(translation: str, reference: str) -> tuple[float, ...]:
    """The F-measure of the longest common subsequence of characters, spaces aside, and a count of one."""
    ours, theirs = ("".join(text.split()) for text in (translation, reference))
    places: dict[str, int] = {}
    for index, character in enumerate(theirs):
        places[character] = places.get(character, 0) | 1 << index
    # A row of the usual table as one integer, with a 0 bit wherever the length steps up.
    row = ones = (1 << len(theirs)) - 1
    for character in ours:
        matched = row & places.get(character, 0)
        row = (row + matched | row - matched) & ones
    return 2 * (len(theirs) - row.bit_count()) / max(len(ours) + len(theirs), 1), 1


TEXT_METRICS = {
    "bleu": TextMetric(_ngrams, _bleu),
    "rouge_l": TextMetric(_rouge_l, lambda totals: totals[..., 0] / totals[..., 1]),
}
