"""Questions from several sources as one list, and without those that would give a test set away."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from closeread.crisis.periods import PERIODS
from closeread.gaokao import read_gaokao_reading
from closeread.ledger import Ledger
from closeread.overlap import find_overlap, group_copies
from closeread.questions import Question
from closeread.sources import read_questions
from runkit.errors import UserError
from runkit.files.names import plain
from runkit.files.text_files import UTF8

MAX_PASSAGE = 20_000  # characters


@dataclass(frozen=True)
class Source:
    file: Path
    name: str | None = None  # None for the user's own, whose questions may name their sources
    reader: Literal["questions", "gaokao"] = "questions"
    encoding: str = UTF8


def merge(sources: Sequence[Source], ledger: Ledger) -> list[Question]:
    """Each with an id that its text decides, the tags `source` and `origin`, and its copies' group."""

    def skip(place: str, kind: str) -> None:
        ledger.drop("read", place, f"{kind} question")

    questions = []
    for source in sources:
        file = source.file
        for question in (
            read_gaokao_reading(file, skip)
            if source.reader == "gaokao"
            else read_questions(file, source.encoding)
        ):
            if len(question.passage) > MAX_PASSAGE:
                ledger.drop("read", question.place, f"passage of over {MAX_PASSAGE:,} characters")
            else:
                questions.append(_credited(question, source))
    ledger.close("read", len(questions))
    return group_copies(questions)


def exclude(questions: Sequence[Question], test: Sequence[Question], ledger: Ledger) -> list[Question]:
    """A question goes with any other on its passage, or on a copy of it."""
    found = find_overlap(questions, test)
    leaks = {
        q.group: test[min(matches)].place for q, matches in zip(questions, found, strict=True) if matches
    }
    for question in questions:
        if question.group in leaks:
            ledger.drop("exclude", question.place, "overlaps the excluded set", leaks[question.group])
    kept = [question for question in questions if question.group not in leaks]
    ledger.close("exclude", len(kept))
    return kept


def _credited(question: Question, source: Source) -> Question:
    own = dict(question.tags)
    own.pop("rater_answer", None)  # a letter from an earlier build, whose options will move again
    # An earlier build's estimate must not pass for a period that the source gave.
    if own.get("period_by", "given") != "given":
        own = {tag: text for tag, text in own.items() if tag not in ("period", "period_by", "dynasty")}
    own |= {tag: plain(own[tag]).replace(" ", "_") for tag in ("period", "difficulty") if tag in own}
    if own.get("period", PERIODS[0]) not in PERIODS:
        raise UserError(f"{question.place}: the period {own['period']!r} is not one of {', '.join(PERIODS)}")
    name = source.name or own.get("source") or source.file.stem
    tags = {"origin": question.place.replace(str(source.file), source.file.name, 1)}
    tags |= {"source_id": question.id} if question.id else {}
    prefix = re.sub(r"\W+", "_", name.lower())
    return replace(question, id=f"{prefix}-{question.signature}", tags=tags | own | {"source": name})
