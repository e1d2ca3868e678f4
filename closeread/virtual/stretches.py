"""The stretch of a passage that each option retells, and the sentence that each of its clauses rests on."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from closeread.passages import Unit, parts
from closeread.questions import Question
from closeread.virtual.alignment import align
from closeread.virtual.evidence import Claim, Embed, Quote
from closeread.virtual.wording import Wording, terms

Scores = NDArray[np.float64]  # for each sentence, from 0 to 1

# An option that is wrong often shares no words with the sentence that shows it, but that sentence is
# seldom far from those that it does share words with. So a sentence gets a part of its neighbours' scores.
_FROM_PREVIOUS, _FROM_NEXT = 0.3, 0.2
_LEAST = 0.25  # of the score of an option's best sentence, for another to be quoted


@dataclass
class Stretches:
    """A sentence is looked up together with its translation. conf/solver/virtual.yaml has the settings."""

    passage_quotes: int = 8
    translation_quotes: int = 1
    unit: Unit = "sentence"
    max_distance: float | None = 1.25
    embed: Embed | None = None
    overlap: float = 0.75
    counts: Counter[str] = field(default_factory=Counter)

    def find(self, question: Question, clauses: Sequence[Sequence[str]]) -> list[Claim]:
        if not (sources := parts(question.passage, self.unit)):
            return [
                Claim.of(option, [], [Claim(clause, []) for clause in own])
                for option, own in zip(question.options, clauses, strict=True)
            ]
        rendered = align(sources, question.translation if self.translation_quotes else "")
        scored = self._scores(sources, rendered, question.options, clauses)
        return [
            self._claim(option, dict(zip(own, scores, strict=True)), sources, rendered)
            for option, own, scores in zip(question.options, clauses, scored, strict=True)
        ]

    def _scores(
        self,
        sources: list[str],
        rendered: list[str],
        options: Sequence[str],
        clauses: Sequence[Sequence[str]],
    ) -> Iterator[list[Scores]]:
        """For each option, its clauses'. What several options say, such as the hero's name, counts less."""
        wording = Wording([source + text for source, text in zip(sources, rendered, strict=True)])
        repeats = Counter(term for option in options for term in terms(option))
        vectors = self.embed(sources) if self.embed else None
        for own in clauses:
            shares = np.array([wording.shares(clause, repeats) for clause in own])
            if self.embed and vectors is not None:
                cosines = self.embed(own) @ vectors.T
                above = (cosines - cosines.mean(1, keepdims=True)).clip(0, 1)  # any two texts have a high one
                shares = self.overlap * shares + (1 - self.overlap) * above
            yield list(shares)

    def _claim(
        self, option: str, clauses: dict[str, Scores], sources: list[str], rendered: list[str]
    ) -> Claim:
        own = np.mean(list(clauses.values()), axis=0)
        padded = np.pad(own, 1)
        spread = own + _FROM_PREVIOUS * padded[:-2] + _FROM_NEXT * padded[2:]
        ranked = [int(at) for at in np.argsort(-spread, kind="stable") if spread[at] > _LEAST * spread.max()]
        stretch = ranked[: self.passage_quotes]
        quotes = [Quote("passage", at, sources[at], _distance(own[at])) for at in sorted(stretch)]
        # Only what a clause rests on is worth its translation.
        supports = {
            text: self._support(scores, stretch or ranked, sources) for text, scores in clauses.items()
        }
        cited = {quote.position for support in supports.values() for quote in support}
        for at in sorted([at for at in ranked if at in cited and rendered[at]][: self.translation_quotes]):
            quotes.append(Quote("translation", at, _closest(rendered[at], option), _distance(own[at])))
        return Claim.of(option, quotes, [Claim(text, supports[text] if stretch else []) for text in clauses])

    def _support(self, scores: Scores, stretch: list[int], sources: list[str]) -> list[Quote]:
        """Nothing, for a clause that is like no sentence of its option's, as a word of praise is."""
        if not stretch:
            return []
        at = max(stretch, key=lambda at: scores[at])
        quote = Quote("passage", at, sources[at], _distance(scores[at]))
        is_far = not scores[at] or (self.max_distance is not None and quote.distance > self.max_distance)
        self.counts.update(found=1, filtered=int(is_far))
        return [] if is_far else [quote]


def _closest(translation: str, option: str) -> str:
    """A passage's sentence may be long, and come out as several. This is the one most like the option."""
    sentences = parts(translation, "sentence") or [translation]
    return sentences[int(Wording(sentences).shares(option).argmax())]


def _distance(score: float) -> float:
    """As between two vectors of length 1 whose cosine is the score."""
    return round(float(2 - 2 * score) ** 0.5, 4)
