"""People's decisions on questions, and their blind answers: a JSON Lines file that only grows."""

import csv
import io
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from statistics import median_low
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, PositiveInt, ValidationError, model_validator

from closeread.options import lettered
from closeread.questions import Question
from runkit.errors import first_fault
from runkit.files.atomic import write_whole
from runkit.files.cache import locked
from runkit.files.records import Record, read_json, read_text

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
    id: str  # the question's own
    # Where a file has the question more than once: which of the rows with this id. None is all of its rows.
    occurrence: PositiveInt | None = None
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


@dataclass(frozen=True)
class Outcome:
    """What one question's reviews come to. A blind answer is no decision.

    One rejection rejects, the latest edit stands, and a grade is the lower median of those given.
    """

    reviews: Sequence[Review]  # as `read_reviews` gives them
    min_reviewers: int = 0

    @property
    def decisions(self) -> list[Review]:
        return [review for review in self.reviews if review.verdict != "answer"]

    @property
    def rejections(self) -> list[Review]:
        return [review for review in self.reviews if review.verdict == "reject"]

    @property
    def latest_edit(self) -> Review | None:
        return next((review for review in reversed(self.reviews) if review.verdict == "edit"), None)

    @property
    def edit(self) -> Edit | None:
        return self.latest_edit.edit if self.latest_edit else None

    @property
    def state(self) -> Literal["rejected", "too_few_reviewers", "edited", "accepted", "unreviewed"]:
        if self.rejections:
            return "rejected"
        if len(self.decisions) < self.min_reviewers:
            return "too_few_reviewers"
        if self.edit:
            return "edited"
        return "accepted" if self.decisions else "unreviewed"

    @property
    def difficulty(self) -> int | None:
        return _grade(review.difficulty for review in self.decisions)

    @property
    def reliability(self) -> int | None:
        return _grade(review.reliability for review in self.decisions)


def add_review(path: Path, review: Review) -> None:
    """On disk when this returns. Several processes may add to one file."""
    with locked(path):
        earlier = read_text(path).rstrip() if path.exists() else ""
        write_whole(path, f"{earlier}\n{_line(review)}".lstrip())


def read_reviews(path: Path, questions: Sequence[Question], warn: bool = True) -> list[list[Review]]:
    """For each question, every reviewer's last decision and first blind answer, oldest first."""
    found: list[dict[tuple[str, bool], Review]] = [{} for _ in questions]
    strays = 0
    for review, rows in _with_rows(_stored(path), questions):
        if not rows:
            strays += 1
        key = review.reviewer, review.verdict == "answer"
        for row in rows:
            if not (review.answer and key in found[row]):
                found[row].pop(key, None)
                found[row][key] = review
    if strays and warn:
        log.warning("%s: %d review(s) are of questions that have changed or are not here", path, strays)
    return [list(latest.values()) for latest in found]


def copy_reviews(sources: Iterable[Path], path: Path, questions: Sequence[Question]) -> None:
    """Starts the file `path` with the reviews that other files hold of these same questions."""
    stored = dict.fromkeys(review for source in sources for review in _stored(source))
    reviews = [review for review, rows in _with_rows(stored, questions) if rows]
    if reviews:
        write_whole(path, "".join(map(_line, sorted(reviews, key=lambda review: review.time.timestamp()))))


def occurrences(questions: Sequence[Question]) -> list[int]:
    """For each row, 1 if it is the first with its id and its question, 2 if it is the second, and so on."""
    counts: Counter[tuple[str, str]] = Counter()
    numbers = []
    for question in questions:
        counts[key := (question.signature, question.id)] += 1
        numbers.append(counts[key])
    return numbers


def wording(question: Question | Edit) -> tuple[object, ...]:
    """All that a blind answerer reads."""
    return question.passage, question.stem, question.options


def write_spreadsheet(path: Path, questions: Sequence[Question], reviews: Sequence[Sequence[Review]]) -> None:
    """A CSV row for each of `read_reviews`' reviews, with the question as that reviewer left it."""
    rows = []
    for number, (question, its_reviews) in enumerate(zip(questions, reviews, strict=True), 1):
        final = Outcome(its_reviews).edit or question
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


def _with_rows(
    reviews: Iterable[Review], questions: Sequence[Question]
) -> Iterator[tuple[Review, list[int]]]:
    """Each review, with the indices of the questions that it is of."""
    rows = defaultdict(list)
    for row, question in enumerate(questions):
        rows[question.signature].append(row)
    numbers = occurrences(questions)
    for review in reviews:
        own = rows[review.question]
        if review.occurrence:
            own = [row for row in own if (questions[row].id, numbers[row]) == (review.id, review.occurrence)]
        yield review, own


def _grade(grades: Iterable[int | None]) -> int | None:
    return median_low(given) if (given := [grade for grade in grades if grade]) else None


def _line(review: Review) -> str:
    return f"{review.model_dump_json(exclude_none=True)}\n"


def _stored(path: Path) -> list[Review]:
    return [_review(Record(place, value)) for place, value in read_json(path)] if path.exists() else []


def _review(record: Record) -> Review:
    record.check_version(FORMAT_VERSION)
    try:
        return Review.model_validate(record.fields)
    except ValidationError as error:
        raise record.error(first_fault(error)) from error
