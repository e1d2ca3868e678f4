"""How much of a query's wording each of some texts has."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from closeread.letters import letters

_LENGTH_POWER = 0.25  # a long text shares more by chance


def terms(text: str) -> list[str]:
    """Its distinct characters and pairs of characters, whatever the script and the punctuation."""
    bare = letters(text, digits=True)
    return list(dict.fromkeys([*bare, *(bare[at : at + 2] for at in range(len(bare) - 1))]))


class Wording:
    """A term counts by how rare it is among the texts."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._count = len(texts)
        self._holders: dict[str, list[int]] = defaultdict(list)
        held = list(map(terms, texts))
        for position, own in enumerate(held):
            for term in own:
                self._holders[term].append(position)
        sizes = np.array([sum(map(self._rarity, own)) or 1.0 for own in held])
        self._lengths = (sizes / sizes.mean()) ** _LENGTH_POWER

    def shares(self, query: str, repeats: Mapping[str, int] | None = None) -> NDArray[np.float64]:
        """For each text, from 0 to 1. A term's weight is divided by its number in `repeats`."""
        weights = {term: self._rarity(term) / (repeats or {}).get(term, 1) for term in terms(query)}
        shared = np.zeros(self._count)
        for term, weight in weights.items():
            shared[self._holders.get(term, [])] += weight
        return (shared / self._lengths / (sum(weights.values()) or 1)).clip(max=1)

    def _rarity(self, term: str) -> float:
        return math.log1p(self._count / max(len(self._holders.get(term, ())), 1))
