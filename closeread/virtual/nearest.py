"""The paper's Algorithm 1: the nearest literary and translated text for each option and clause."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from closeread.passages import Unit, is_literary, parts
from closeread.questions import Question
from closeread.virtual.evidence import Claim, Quote, Side
from closeread.virtual.retrieval import Retriever


@dataclass
class Nearest:
    """conf/solver/virtual.yaml describes the settings."""

    retriever: Retriever
    passage_quotes: int = 1
    translation_quotes: int = 3
    unit: Unit = "sentence"
    max_distance: float | None = None
    counts: Counter[str] = field(default_factory=Counter)

    def find(self, question: Question, clauses: Sequence[Sequence[str]]) -> list[Claim]:
        queries = list(dict.fromkeys([*question.options, *(clause for own in clauses for clause in own)]))
        found: dict[str, list[list[Quote]]] = {query: [] for query in queries}  # a list for each side
        for side, text, count in self._sides(question):
            texts = parts(text, self.unit)
            for query, hits in zip(queries, self.retriever.search(texts, queries, count), strict=True):
                found[query].append([Quote(side, at, texts[at], round(distance, 4)) for at, distance in hits])
        options = []
        for option, own in zip(question.options, clauses, strict=True):
            quotes = [quote for side_quotes in found[option] for quote in side_quotes]
            split = [
                Claim(clause, self._near([ranked[0] for ranked in found[clause] if ranked], keep_one=False))
                for clause in (own if list(own) != [option] else ())
            ]
            options.append(Claim(option, self._near(quotes, keep_one=True), split))
        return options

    def _sides(self, question: Question) -> list[tuple[Side, str, int]]:
        if question.translation:
            return [
                ("passage", question.passage, self.passage_quotes),
                ("translation", question.translation, self.translation_quotes),
            ]
        if is_literary(question.passage):
            return [("passage", question.passage, self.passage_quotes)]
        # A modern passage is its own translation.
        return [("passage", question.passage, max(self.passage_quotes, self.translation_quotes))]

    def _near(self, quotes: list[Quote], keep_one: bool) -> list[Quote]:
        near = [quote for quote in quotes if self.max_distance is None or quote.distance <= self.max_distance]
        if quotes and keep_one and not near:
            near = [min(quotes, key=lambda quote: quote.distance)]
        self.counts.update(found=len(quotes), filtered=len(quotes) - len(near))
        return near
