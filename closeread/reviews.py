"""People's decisions on questions, and their blind answers: a JSON Lines file that only grows."""

import csv
import io
import logging
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from closeread.options import lettered
from closeread.questions import Question
from runkit.cache import locked
from runkit.errors import first_fault
from runkit.records import Record, read_json, read_text
from runkit.run_folder import write_whole

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
QUESTIONS = "questions.jsonl"  # in a builder's run_dir
REVIEWS = "reviews.jsonl"  # beside the questions
_COLUMNS = ["number", "id", "reviewer", "verdict", "chosen", "correct", "difficulty", "reliability"]
_COLUMNS += ["comment", "time", "passage", "question", "options", "answer"]
# Not at the start alone: a spreadsheet that expects semicolons or tabs starts cells in the middle of ours.
_FORMULA = re.compile(r"""(?:\A|(?<=[;\t\r\n]))(?=[^\S\t\r\n]*(?:"+ *)?[=+\-@＝＋－＠])""")

Grade = Annotated[int, Field(ge=1, le=3)]
Letters = Annotated[str, Field(pattern="^[A-Z]+$")]


class Edit(BaseModel, frozen=True):
    passage: str
    question: Annotated[str, Field(min_length=1)]
    options: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], Field(min_length=2, max_length=26)]
    answer: Letters

    @property
    def stem(self) -> str:
        """As a `Question` has it, so that either can be shown."""
        return self.question

    @model_validator(mode="after")
    def _answer_is_an_option(self) -> Self:
        if ord(max(self.answer)) - ord("A") >= len(self.options):
            raise ValueError(f"the answer {self.answer} is not among {len(self.options)} options")
        return self


class Review(BaseModel, frozen=True):
    """The verdict `answer` is a blind one: the reviewer chose options without seeing the right ones."""

    format_version: int = FORMAT_VERSION
    question: str  # its `signature`, so that a rebuilt question does not inherit another's review
    id: str  # the question's, for people
    reviewer: Annotated[str, Field(min_length=1)]
    verdict: Literal["accept", "edit", "reject", "answer"]
    answer: Letters | None = None
    edit: Edit | None = None  # with a blind answer, the one that was shown
    difficulty: Grade | None = None
    reliability: Grade | None = None
    comment: str = ""
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @model_validator(mode="after")
    def _has_its_part(self) -> Self:
        if (self.verdict == "answer") != (self.answer is not None):
            raise ValueError("the field answer goes with the verdict answer, and with no other")
        if self.verdict != "answer" and (self.verdict == "edit") != (self.edit is not None):
            raise ValueError("the field edit goes with the verdict edit, and with no other decision")
        return self


def add_review(path: Path, review: Review) -> None:
    """On disk when this returns. Several processes may add to one file."""
    with locked(path):
        earlier = read_text(path).rstrip() if path.exists() else ""
        write_whole(path, f"{earlier}\n{review.model_dump_json(exclude_none=True)}\n".lstrip())


def read_reviews(path: Path, questions: Sequence[Question], warn: bool = True) -> list[list[Review]]:
    """For each question, every reviewer's last decision and first blind answer, oldest first."""
    found: dict[str, dict[tuple[str, bool], Review]] = {question.signature: {} for question in questions}
    strays = 0
    for place, value in read_json(path) if path.exists() else ():
        review = _review(Record(place, value))
        strays += review.question not in found
        latest, key = found.get(review.question, {}), (review.reviewer, review.verdict == "answer")
        if not (review.answer and key in latest):
            latest.pop(key, None)
            latest[key] = review
    if strays and warn:
        log.warning("%s: %d review(s) are of questions that have changed or are not here", path, strays)
    return [list(found[question.signature].values()) for question in questions]


def latest_edit(reviews: Sequence[Review]) -> Edit | None:
    return next((review.edit for review in reversed(reviews) if review.verdict == "edit"), None)


def wording(question: Question | Edit) -> tuple[object, ...]:
    """All that a blind answerer reads."""
    return question.passage, question.stem, question.options


def write_spreadsheet(path: Path, questions: Sequence[Question], reviews: Sequence[Sequence[Review]]) -> None:
    """A CSV row for each of `read_reviews`' reviews, with the question as that reviewer left it."""
    rows = []
    for number, (question, its_reviews) in enumerate(zip(questions, reviews, strict=True), 1):
        final = latest_edit(its_reviews) or question
        for review in its_reviews:
            shown = review.edit or question
            if review.answer and wording(shown) == wording(final):
                shown = final  # whose answer a reviewer may have corrected
            correct = review.answer and int(review.answer == shown.answer)
            options = lettered(shown.options)
            row = [number, question.id, review.reviewer, review.verdict, review.answer, correct]
            row += [
                review.difficulty,
                review.reliability,
                review.comment,
                review.time.isoformat("T", "seconds"),
            ]
            row += [shown.passage, shown.stem, options, shown.answer]
            rows.append([_FORMULA.sub("'", cell) if isinstance(cell, str) else cell for cell in row])
    csv.writer(text := io.StringIO()).writerows([_COLUMNS, *rows])
    write_whole(path, f"\ufeff{text.getvalue()}")  # by which Excel knows UTF-8


def _review(record: Record) -> Review:
    record.check_version(FORMAT_VERSION)
    try:
        return Review.model_validate(record.fields)
    except ValidationError as error:
        raise record.error(first_fault(error)) from error
