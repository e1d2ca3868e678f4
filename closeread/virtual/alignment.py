"""Which part of a translation renders each sentence of its passage."""

from collections.abc import Sequence

import numpy as np

from closeread.passages import spans
from closeread.virtual.wording import Wording

_REACH = 100  # sentences, to either side of where a phrase would be by its place alone
_WITHIN_SENTENCE = 0.05  # the cost of going on to another source in the middle of a translated sentence


def align(sources: Sequence[str], translation: str) -> list[str]:
    """For each source, a piece of the translation, which is empty if it was left out.

    The translation's phrases are dealt to the sources in order, so that they share the most wording.
    """
    phrases, openings = spans(translation, "phrase"), {start for start, _ in spans(translation, "sentence")}
    if not (sources and phrases):
        return [""] * len(sources)
    wording, places = Wording(sources), np.arange(len(sources))
    totals = np.zeros(len(sources))  # the best so far, by the last phrase's source
    steps = []  # for each phrase: its first possible source, and the best way to reach each
    for start, end in phrases:
        best = np.maximum.accumulate(totals)
        leaders = np.maximum.accumulate(np.where(totals == best, places, 0))
        moved = best if start in openings else best - _WITHIN_SENTENCE
        centre = len(sources) * start // len(translation)
        near = slice(max(centre - _REACH, 0), centre + _REACH)
        steps.append((near.start, np.where(totals >= moved, places, leaders)[near].copy()))
        reached = np.maximum(totals, moved) + wording.shares(translation[start:end])
        totals = np.full(len(sources), -np.inf)
        totals[near] = reached[near]

    pieces: dict[int, tuple[int, int]] = {}
    source = int(totals.argmax())
    for (start, end), (first, earlier) in zip(reversed(phrases), reversed(steps), strict=True):
        pieces[source] = start, pieces.get(source, (start, end))[1]
        source = int(earlier[source - first])
    return [translation[slice(*pieces.get(source, (0, 0)))] for source in range(len(sources))]
