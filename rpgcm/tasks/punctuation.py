"""Punctuating raw text with a model that was fine-tuned for it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rpgcm.books import Block, Lines, batched, insert, read_string
from rpgcm.books.characters import as_read, edges
from rpgcm.hanzi.strokes import HAN
from rpgcm.tasks.marks import MARKS, take_marks, takes_a_mark
from rpgcm.tasks.trained import TrainedModel
from runkit.train.items import Probabilities

CHARACTERS_AT_ONCE = 1 << 15  # enough to find windows of like length for each batch
_DENSE = 10  # characters for each mark; punctuated prose has about 6
_TITLE = re.compile("《[^《》]{0,60}》|〈[^〈〉]{0,60}〉")
_CLOSERS = "》〉】〕）)]"  # a mark follows these, as in 《论语》，but precedes a quote's end, as in “学而。”


class Mark(NamedTuple):
    offset: int  # in the text, which it goes before
    mark: str
    probability: float


class Punctuator:
    """Only adds marks: every character of a text stays, and so does any punctuation that it has."""

    def __init__(self, folder: str | Path, accelerator: str = "auto") -> None:
        self.model = TrainedModel(folder, accelerator, head="marks")
        # WYWEB's labels include "|", which is no mark. Like the first class, O, it adds nothing.
        self._columns = [index for index, name in enumerate(self.model.classes) if name[2:] in list(MARKS)]

    def __call__(self, texts: Sequence[str]) -> list[str]:
        """Each text is read as a whole, across its line breaks, and may be of any length."""
        return list(map(with_marks, texts, self.marks(texts)))

    def book(self, blocks: Iterable[Block]) -> Iterator[str]:
        """Each block's source, with marks in its paragraph and in each of its notes."""
        for batch in batched(blocks, CHARACTERS_AT_ONCE):
            texts = [p.text for block in batch for p in block.passages if p.kind != "heading"]
            found = iter(self.marks(texts))
            for block in batch:
                insertions = [
                    (passage.offsets[offset - 1] + 1, mark)
                    for passage in block.passages
                    if passage.kind != "heading"
                    for offset, mark, _ in next(found)
                ]
                yield insert(block.source, insertions)

    def marks(self, texts: Sequence[str]) -> list[list[Mark]]:
        """The marks that each text lacks. One that an editor has punctuated throughout lacks none."""
        wanting = {}
        for text in texts:
            written, _, present = take_marks(as_read(text))
            is_dense = len(present) >= max(2, len(written) / _DENSE)
            if HAN.search(written) and not is_dense:
                wanting[text] = written
        shares = dict(zip(wanting, self.model.tag_probabilities(list(wanting.values())), strict=True))
        return [list(self._place(text, shares[text])) if text in shares else [] for text in texts]

    def _place(self, text: str, shares: Probabilities) -> Iterator[Mark]:
        """A break is made where the marks together are likelier than none, and gets the likeliest of them."""
        read, starts = as_read(text), edges(text)
        written, places, present = take_marks(read)
        marked, ends = {start for start, _, _ in present}, [*places[1:], len(read)]
        in_title = {
            index for title in _TITLE.finditer(read) for index in range(title.start(), title.end() - 1)
        }
        for index in np.flatnonzero(shares[:, self._columns].sum(-1) > 0.5).tolist():
            gap = read[places[index] + 1 : ends[index]]
            after = places[index] + len(gap) - len(gap.lstrip(_CLOSERS))
            is_free = index not in marked and after not in in_title and not set(gap) & set("…—·")
            if is_free and takes_a_mark(written[index]):
                best = self._columns[shares[index, self._columns].argmax()]
                yield Mark(
                    starts[after + 1], self.model.classes[best][2:], round(float(shares[index, best]), 4)
                )


def with_marks(text: str, marks: Iterable[Mark]) -> str:
    return insert(text, ((offset, mark) for offset, mark, _ in marks))


def punctuate(folder: str | Path, text: str, lines: Lines = "auto") -> str:
    """`text`, in plain text or Mandoku, with the marks that the model finds missing."""
    return "".join(Punctuator(folder).book(read_string(text, lines)))
