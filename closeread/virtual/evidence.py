"""The paper's Algorithm 1: the nearest literary and translated text for each option and clause."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from closeread.passages import is_literary, phrases, sentences
from closeread.questions import Question
from closeread.virtual.dictionary import Dictionary
from closeread.virtual.retrieval import Hit, Retriever
from runkit.errors import UserError

MAX_CHARACTERS = 100_000  # of a passage, its translation or its options, which all go into one index


@dataclass(frozen=True)
class Quote:
    side: Literal["passage", "translation"]
    position: int  # among that side's sentences or phrases
    text: str
    distance: float


@dataclass(frozen=True)
class Claim:
    """An option, or one of its clauses."""

    text: str
    quotes: list[Quote]
    clauses: list["Claim"] = field(default_factory=list)  # none, for an option that is not split


@dataclass(frozen=True)
class Evidence:
    options: list[Claim]
    notes: dict[str, str]  # by word


@dataclass
class Curator:
    """conf/solver/virtual.yaml describes the settings."""

    retriever: Retriever
    passage_quotes: int = 1
    translation_quotes: int = 3
    unit: Literal["sentence", "phrase"] = "sentence"
    max_distance: float | None = None
    dictionary: Dictionary | None = None
    notes: int = 2
    counts: Counter[str] = field(default_factory=Counter)  # of quotes "found", and "filtered" as too far

    def curate(self, question: Question, clauses: Sequence[Sequence[str]]) -> Evidence:
        check_size(question)
        split = [
            own if list(own) != [option] else []
            for option, own in zip(question.options, clauses, strict=True)
        ]
        queries = [*question.options, *(clause for own in split for clause in own)]
        found: list[list[Quote]] = [[] for _ in queries]
        for side, text, count in self._sides(question):
            parts = (sentences if self.unit == "sentence" else phrases)(text)
            for number, hits in enumerate(self.retriever.search(parts, queries, count)):
                wanted: list[Hit] = hits if number < len(split) else hits[:1]
                found[number] += [Quote(side, at, parts[at], round(distance, 4)) for at, distance in wanted]
        kept = (self._near(quotes, at_least=number < len(split)) for number, quotes in enumerate(found))
        claims = list(map(Claim, queries, kept))
        rest = iter(claims[len(split) :])
        options = [
            Claim(claim.text, claim.quotes, [next(rest) for _ in own])
            for claim, own in zip(claims, split, strict=False)
        ]
        return Evidence(options, self._notes(options))

    def _sides(self, question: Question) -> list[tuple[Literal["passage", "translation"], str, int]]:
        if question.translation:
            return [
                ("passage", question.passage, self.passage_quotes),
                ("translation", question.translation, self.translation_quotes),
            ]
        # A modern passage is its own translation.
        stands_in = self.translation_quotes * (not is_literary(question.passage))
        return [("passage", question.passage, max(self.passage_quotes, stands_in))]

    def _near(self, quotes: list[Quote], at_least: bool) -> list[Quote]:
        near = [quote for quote in quotes if self.max_distance is None or quote.distance <= self.max_distance]
        if quotes and at_least and not near:
            near = [min(quotes, key=lambda quote: quote.distance)]
        self.counts.update(found=len(quotes), filtered=len(quotes) - len(near))
        return near

    def _notes(self, options: Sequence[Claim]) -> dict[str, str]:
        if self.dictionary is None:
            return {}
        texts = (quote.text for option in options for quote in option.quotes if quote.side == "passage")
        return {
            word: note for text in texts for word, note in self.dictionary.notes(text, self.notes).items()
        }


def check_size(question: Question) -> None:
    size = max(len(question.passage), len(question.translation), sum(map(len, question.options)))
    if size > MAX_CHARACTERS:
        raise UserError(
            f"{question.place}: a text of {size:,} characters, and the limit is {MAX_CHARACTERS:,}"
        )
