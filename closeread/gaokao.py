"""GAOKAO-Bench's multiple-choice questions, whose text is as it came out of the papers' PDF files."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from string import ascii_uppercase
from unicodedata import east_asian_width

from closeread.han import COMMON_HAN
from closeread.questions import Question
from closeread.sources import answer_letters, some
from runkit.files.accounting import Account
from runkit.files.records import Record, read_json
from runkit.files.text_files import UTF8

_NUMBER = re.compile(r"\d{1,2}\s*[.．]\s*(?:[(（]\s*\d+\s*分\s*[)）])?")
_LABEL = re.compile(r"(?<![A-Za-z])([A-H])\s*[.．]")
# For the candidate's answer, and a page's number after it.
_BLANK = re.compile(r"[(（]\s*[)）]\d{0,2}$", re.M)
_PUNCTUATION = "，。、：；？！“”‘’《》（）～…"
_SPACE_AT_PUNCTUATION = re.compile(f"(?<=[{_PUNCTUATION}]) | (?=[{_PUNCTUATION}])")
_FULL_LINE = 56  # columns, of which a character takes two. A shorter line, as a table's row is, did not wrap.
_HEADING = re.compile(rf"(?:[(（]\s*(\d{{1,2}})\s*[)）]|(?<!\d)(\d{{1,2}})\s*[.．])(?=\s*[{COMMON_HAN}“])")
_LOOSE_LABEL = re.compile(f"^ *([A-H])、?(?=[{COMMON_HAN}])", re.M)
_KEY = re.compile(r"(\d{1,2})\s*[)）.．]\s*([A-H])(?![A-Za-z])")
_INSTRUCTION = re.compile(r"\A.{0,80}?阅读下.{0,12}?完成.{0,20}?题+。?", re.S)
# Dots of emphasis, and page numbers.
_STRAY = re.compile(rf"．{{2,}}|(?<=[{COMMON_HAN}，。])\d{{1,2}}(?![\d岁年月日天人个次万多余分])")


def read_gaokao(path: Path, encoding: str = UTF8) -> list[Question]:
    """A file with one question in each record, as 2010-2022_History_MCQs.json is."""
    return some(path, [_question(record) for record in _records(path, "question", encoding)])


def read_gaokao_reading(path: Path, skip: Callable[[str, str], None]) -> list[Question]:
    """A file with a passage and its numbered questions in each record, as the classical reading file is.

    `skip` is told the place of each question that is open or garbled, and which of the two it is.
    """
    return some(path, [q for record in _records(path, "passage") for q in _on_passage(record, skip)])


def _records(path: Path, kind: str, encoding: str = UTF8) -> Iterator[Record]:
    return Account(path).rows(
        Record(f"{place}, {kind} {number}", fields)
        for place, value in read_json(path, encoding)
        for number, fields in enumerate(Record(place, value).list("example"), 1)
    )


def _on_passage(record: Record, skip: Callable[[str, str], None]) -> Iterator[Question]:
    text = _LOOSE_LABEL.sub(r"\1．", record.text("question"))
    keys = {int(number): letter for number, letter in reversed(_KEY.findall(record.text("answer")))}
    # A passage's notes are numbered too, so the questions start at the last heading before an option.
    first = _LABEL.search(text)
    headings = [(int(found[1] or found[2]), found) for found in _HEADING.finditer(text)]
    chain = [(number, found) for number, found in headings if first and found.start() < first.start()][-1:]
    if not chain:
        return skip(record.place, "garbled" if keys else "open")
    for number, found in headings:
        if number == chain[-1][0] + 1 and found.start() > chain[-1][1].start():
            chain.append((number, found))
    passage = _joined(_INSTRUCTION.sub("", text[: chain[0][1].start()])).replace(" ", "")
    ends = [found.start() for _, found in chain[1:]] + [len(text)]
    for (number, found), end in zip(chain, ends, strict=True):
        place = f"{record.place}, question {number}"
        stem, *parts = _LABEL.split(text[found.end() : end])
        letters, options = "".join(parts[::2]), tuple(map(_joined, parts[1::2]))
        if len(letters) > 1 and ascii_uppercase.startswith(letters) and keys.get(number, "?") in letters:
            name, tags = f"{record.text('index', optional=True)}-{number}", {"year": record.text("year")}
            yield Question(name, _joined(stem), options, keys[number], passage, tags=tags, place=place)
        else:
            skip(place, "garbled" if letters or number in keys else "open")


def _joined(text: str) -> str:
    return _STRAY.sub("", _tidy(text.replace("\n", "")))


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
