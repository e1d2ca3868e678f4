"""What is gathered for a question: quotations for each option and clause, and notes on their hard words."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from closeread.passages import Unit
from closeread.questions import Question
from closeread.virtual.dictionary import Dictionary
from runkit.errors import UserError

MAX_CHARACTERS = 100_000  # of a passage, its translation or its options, which all go into one index

Side = Literal["passage", "translation"]
Embed = Callable[[Sequence[str]], NDArray[np.float32]]  # a vector of length 1 for each text


@dataclass(frozen=True)
class Quote:
    side: Side
    position: int  # among that side's sentences or phrases. An aligned translation has its source's
    text: str
    distance: float


@dataclass(frozen=True)
class Claim:
    """An option, or one of its clauses."""

    text: str
    quotes: list[Quote]
    clauses: list["Claim"] = field(default_factory=list)  # none, for an option that is not split

    @staticmethod
    def of(option: str, quotes: list[Quote], clauses: list["Claim"]) -> "Claim":
        return Claim(option, quotes, [] if [clause.text for clause in clauses] == [option] else clauses)


@dataclass(frozen=True)
class Evidence:
    options: list[Claim]
    notes: dict[str, str]  # by word


class Finder(Protocol):
    unit: Unit
    translation_quotes: int
    counts: Counter[str]  # of quotes "found", and "filtered" as too far

    def find(self, question: Question, clauses: Sequence[Sequence[str]]) -> list[Claim]: ...


@dataclass
class Curator:
    finder: Finder
    dictionary: Dictionary | None = None
    notes: int = 2  # the most for a sentence

    def curate(self, question: Question, clauses: Sequence[Sequence[str]]) -> Evidence:
        check_size(question)
        options = self.finder.find(question, clauses)
        return Evidence(options, self._notes(options))

    def _notes(self, options: Sequence[Claim]) -> dict[str, str]:
        """On each option's nearest literary sentence."""
        notes: dict[str, str] = {}
        for option in options:
            literary = [quote for quote in option.quotes if quote.side == "passage"]
            if self.dictionary and literary:
                notes |= self.dictionary.notes(min(literary, key=lambda q: q.distance).text, self.notes)
        return notes


def check_size(question: Question) -> None:
    size = max(len(question.passage), len(question.translation), sum(map(len, question.options)))
    if size > MAX_CHARACTERS:
        raise UserError(
            f"{question.place}: a text of {size:,} characters, and the limit is {MAX_CHARACTERS:,}"
        )
