"""GAOKAO-Bench's multiple-choice questions, whose text is as it came out of the papers' PDF files."""

import re
from pathlib import Path
from string import ascii_uppercase
from unicodedata import east_asian_width

from closeread.questions import Question
from closeread.sources import answer_letters
from runkit.errors import UserError
from runkit.records import Record, read_json

_NUMBER = re.compile(r"\d{1,2}\s*[.．]\s*(?:[(（]\s*\d+\s*分\s*[)）])?")
_LABEL = re.compile(r"(?<![A-Za-z])([A-H])\s*[.．]")
_BLANK = re.compile(
    r"[(（]\s*[)）]\d{0,2}$", re.M
)  # for the candidate's answer, and a page's number after it
_PUNCTUATION = "，。、：；？！“”‘’《》（）～…"
_SPACE_AT_PUNCTUATION = re.compile(f"(?<=[{_PUNCTUATION}]) | (?=[{_PUNCTUATION}])")
_FULL_LINE = 56  # columns, of which a character takes two. A shorter line, as a table's row is, did not wrap.


def read_gaokao(path: Path) -> list[Question]:
    """A file with one question in each record, as 2010-2022_History_MCQs.json is."""
    questions = [
        _question(Record(f"{place}, question {number}", fields))
        for place, value in read_json(path)
        for number, fields in enumerate(Record(place, value).list("example"), 1)
    ]
    if not questions:
        raise UserError(f"{path}: holds no multiple-choice questions")
    return questions


def _question(record: Record) -> Question:
    stem, *parts = _LABEL.split(record.text("question"))
    letters, options = "".join(parts[::2]), tuple(_tidy(part.replace("\n", "")) for part in parts[1::2])
    if len(letters) < 2 or not ascii_uppercase.startswith(letters) or not all(options):
        found = ", ".join(letters) or "none"
        raise record.error(
            f"the question must end in options A．, B．, ..., each with a text (found {found})"
        )
    stem = _unwrapped(stem)
    number = _NUMBER.match(stem)
    if not (stem := _BLANK.sub("", stem[number.end() if number else 0 :]).strip()):
        raise record.error("there is no question before the options")
    answer = record.value("answer")
    if isinstance(answer, list):
        answer = "".join(record.as_text(letter, "the answer") for letter in answer)
    return Question(
        id=record.text("index", optional=True),
        stem=stem,
        options=options,
        answer=answer_letters(record, answer, options),
        tags={"year": record.text("year")},
        place=record.place,
    )


def _unwrapped(text: str) -> str:
    def ending(line: str) -> str:
        columns = sum(1 + (east_asian_width(character) in "WFA") for character in line)
        return "" if columns >= _FULL_LINE and not line.endswith(" ") else "\n"

    lines = "".join(line + ending(line) for line in text.split("\n")).split("\n")
    return "\n".join(filter(None, map(_tidy, lines)))


def _tidy(line: str) -> str:
    return _SPACE_AT_PUNCTUATION.sub("", " ".join(line.split()))
