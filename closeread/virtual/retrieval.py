"""The parts of a passage that are nearest to some queries."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from closeread.letters import letters
from runkit.errors import import_extra

faiss = import_extra("faiss", "virtual")

Vectors = NDArray[np.float32]  # [text, dimension], each of length 1
Embed = Callable[[Sequence[str]], Vectors]


class Hit(NamedTuple):
    position: int  # among the passage's parts
    distance: float  # Euclidean, not squared, between vectors of length 1: from 0 to 2


class Retriever:
    """A text's vector is its encoder's joined to its characters', so that the two cosines are mixed.

    Args:
        embed: Not called if `overlap` is 1.
        overlap: The characters' share. 0 is the encoder alone, as in the paper.
    """

    def __init__(self, embed: Embed | None, overlap: float) -> None:
        if embed is None and overlap < 1:
            raise ValueError("an overlap below 1 needs an encoder")
        self.embed, self.overlap = embed, overlap

    def search(self, parts: Sequence[str], queries: Sequence[str], count: int) -> list[list[Hit]]:
        """For each query, the nearest first."""
        if not (count := min(count, len(parts))) or not queries:
            return [[] for _ in queries]
        sides: list[tuple[float, Sequence[Vectors]]] = []
        if self.overlap > 0:
            sides.append((self.overlap, _character_vectors(parts, queries)))
        if self.embed and self.overlap < 1:
            sides.append((1 - self.overlap, (self.embed(parts), self.embed(queries))))
        stored, sought = (np.hstack([weight**0.5 * pair[side] for weight, pair in sides]) for side in (0, 1))
        index = faiss.IndexFlatL2(stored.shape[1])
        index.add(stored)
        squares, positions = index.search(sought, count)
        distances = np.sqrt(squares.clip(0))
        return [list(map(Hit, *row)) for row in zip(positions.tolist(), distances.tolist(), strict=True)]


def _character_vectors(parts: Sequence[str], queries: Sequence[str]) -> tuple[Vectors, Vectors]:
    """A character that two texts share adds to their cosine by how rare it is in the passage.

    Only what both sides have gets a dimension. Each side's rest shares one more, which keeps every distance.
    """
    sides = [[sorted(set(letters(text, digits=True))) for text in texts] for texts in (parts, queries)]
    holders = Counter(character for text in sides[0] for character in text)
    columns = {c: column for column, c in enumerate(sorted(holders.keys() & set().union(*sides[1])), 2)}
    tables = []
    for rest, texts in enumerate(sides):
        squares = np.zeros((len(texts), 2 + len(columns)), np.float32)
        for row, text in enumerate(texts):
            for character in text:
                squares[row, columns.get(character, rest)] += math.log1p(
                    len(parts) / max(holders[character], 1)
                )
        squares[~squares.any(1), rest] = 1  # a text of marks alone is like no other
        tables.append(np.sqrt(squares / squares.sum(1, keepdims=True)))
    return tables[0], tables[1]
