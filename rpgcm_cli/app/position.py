"""One person at one question: what they are shown, what they have done, and where they go next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from closeread.questions import Question
from closeread.reviews import Edit, Outcome, Review, occurrences, wording
from hrtune.hrbench import STEM
from runkit.files.cache import fingerprint


@dataclass(frozen=True)
class Position:
    name: str  # of the set
    file: Path
    questions: Sequence[Question]
    reviews: Sequence[Sequence[Review]]
    reviewer: str
    blind: bool
    index: int = 0

    @property
    def question(self) -> Question:
        return self.questions[self.index]

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.reviews[self.index])

    @property
    def shown(self) -> Question | Edit:
        """With the edit that stands, whoever made it, so that the next edit builds on it."""
        return self.outcome.edit or self.question

    @property
    def subject(self) -> dict[str, Any]:
        """The fields of a `Review` that say whose it is, and of which row."""
        question = self.question
        is_repeated = sum(other.signature == question.signature for other in self.questions) > 1
        occurrence = occurrences(self.questions)[self.index] if is_repeated else None
        return {
            "question": question.signature,
            "id": question.id,
            "occurrence": occurrence,
            "reviewer": self.reviewer,
        }

    @property
    def multiple(self) -> bool:
        """Of the whole set, since of one question it would give a part of the answer away."""
        return any(len(question.answer) > 1 or question.stem == STEM for question in self.questions)

    def digest(self, version: Question | Edit) -> str:
        # A question's signature would not do: trying each answer in turn finds the one that it covers.
        return fingerprint(*wording(version), "" if self.blind else version.answer)

    def own(self, index: int, blind: bool) -> Review | None:
        mine = (review for review in self.reviews[index] if review.reviewer == self.reviewer)
        return next((review for review in mine if (review.verdict == "answer") == blind), None)

    def is_done(self, index: int) -> bool:
        """Whoever has reviewed a question has seen its answer, and has no blind one to give."""
        return bool(self.own(index, self.blind) or self.own(index, blind=False))

    def at(self, index: int) -> Self:
        """Or, if blind, at the first open question whose answer that one states, directly or not."""
        index = min(max(index, 0), len(self.questions) - 1)
        stated: set[str] = set()
        for i in range(index, -1, -1) if self.blind else ():
            if i == index or (self.questions[i].id in stated and not self.is_done(i)):
                index = i
                stated.update(self.questions[i].tags.get("depends_on", "").split())
        return replace(self, index=index)

    def resumed(self) -> Self:
        """At the first open question after the one that was saved last, going round at the end."""
        count = len(self.questions)
        saved = [(review.time.timestamp(), -i) for i in range(count) if (review := self.own(i, self.blind))]
        last = -max(saved)[1] if saved else -1
        after = (index % count for index in range(last + 1, last + 1 + count))
        return self.at(next((index for index in after if not self.is_done(index)), last))
