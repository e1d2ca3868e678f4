"""Question files in the layouts that public sets use, told apart by their fields."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from closeread.questions import FORMAT_VERSION, Question
from runkit.errors import UserError
from runkit.records import Record, is_json, plain, read_json, read_records

log = logging.getLogger(__name__)

# What each part of a question is called, ours first.
PASSAGE = ("passage", "content", "context", "article", "or_text", "origin", "text")
TRANSLATION = ("translation", "tr_text", "tran_context_tyqw")
QUESTIONS = ("questions", "qas")
STEM = ("question", "idiom")
OPTIONS = ("options", "choices", "choice")
ANSWER = ("answer", "label")
ID = ("q_id", "id", "cid")
TAGS = ("source", "difficulty", "type", "period")
BACKGROUND = {"people": "personal_image", "eras": "reign_title", "dynasty": "dynasty-tyqw"}  # CRISIS's

# In ACRE's web pages, the options run on from the question.
_RUN_ON = re.compile(r"(?<![A-Za-z])([A-H])\s*[.．、:：]")
_GARBLING_SITE = "yuwen360.com"  # swaps words for false synonyms, such as 留守儿童 for 留守
_NUMBER = re.compile("[0-9]{1,2}")
_LETTERED = re.compile(r"[(（]?([A-ZＡ-Ｚ])\s*[.．、:：)）]\s*")


def read_questions(path: Path) -> list[Question]:
    """CSV, TSV, JSON or JSON Lines, with a question in each record or a passage and its questions."""
    if not is_json(path):
        return from_rows(path, read_records(path, [STEM, ANSWER]))
    questions: list[Question] = []
    is_pages = False
    for place, value in read_json(path):
        is_pages = _is_pages(value)
        questions += _from_pages(place, value) if is_pages else _from_json(place, value)
    # Two of ACRE's files are all garbled, and must not keep its folder from being read.
    return _lettered(questions if is_pages else some(path, questions))


def from_rows(path: Path, rows: Iterable[Record]) -> list[Question]:
    """From records that each hold their own passage."""
    return _lettered(some(path, [_question(row, row) for row in rows]))


def some(path: Path, questions: list[Question]) -> list[Question]:
    if not questions:
        raise UserError(f"{path}: holds no multiple-choice questions")
    return questions


def answer_letters(record: Record, answer: Any, options: Sequence[str], first: int | None = None) -> str:
    """From letters or an option's own text; or from a number, where it is known to count from `first`."""
    if not 2 <= len(options) <= len(ascii_uppercase):
        raise record.error(f"has {len(options)} option(s), and needs 2 to {len(ascii_uppercase)}")
    text = record.as_text(answer, "the answer").strip()
    key, letters = plain(text), ascii_uppercase[: len(options)]
    readings = set()
    if first is not None and _NUMBER.fullmatch(key) and 0 <= int(key) - first < len(options):
        readings.add(letters[int(key) - first])
    elif (named := set(re.sub(r"[\s,、;().]", "", key).upper())) and named <= set(letters):
        readings.add("".join(sorted(named)))
    if (
        isinstance(answer, str)
        and text in options
        and not readings & {letter for letter, option in zip(letters, options, strict=True) if option == text}
    ):
        readings.add(letters[options.index(text)])
    if len(readings) > 1:
        raise record.error(f"the answer {text!r} may mean option {' or '.join(sorted(readings))}")
    if not readings:
        numbers = "" if first is None else f", a number from {first} to {first + len(options) - 1}"
        raise record.error(
            f"the answer {text[:40]!r} is not a letter from A to {letters[-1]}{numbers} or an option's text"
        )
    return readings.pop()


def _lettered(questions: list[Question]) -> list[Question]:
    """A file's numbers count from 0 if one is 0, and from 1 if one is its question's number of options."""
    if not (numbered := [question for question in questions if question.answer.isdigit()]):
        return questions
    first = int(all(int(question.answer) for question in numbered))
    if first and all(int(question.answer) < len(question.options) for question in numbered):
        raise UserError(
            f"{numbered[0].place}: the answer {numbered[0].answer} may count from 0 or from 1, "
            "and no other answer shows which: give the answers as letters"
        )
    return [
        replace(q, answer=answer_letters(Record(q.place, {}), q.answer, q.options, first))
        if q.answer.isdigit()
        else q
        for q in questions
    ]


def _from_json(place: str, value: Any) -> Iterator[Question]:
    match value:
        case [list(paragraphs), list(asked), name]:
            yield from _from_c3(place, paragraphs, asked, name)
        case {"data": list(items)}:
            for number, item in enumerate(items, 1):
                yield from _from_passage(Record(f"{place}, record {number}", item))
        case _:
            yield from _from_passage(Record(place, value))


def _from_passage(record: Record) -> Iterator[Question]:
    if record.get(QUESTIONS) is None:
        yield _question(record, record)
        return
    for number, fields in enumerate(record.list(QUESTIONS), 1):
        yield _question(Record(f"{record.place}, question {number}", fields), record)


def _question(record: Record, parent: Record) -> Question:
    """An answer stays a number where only the whole file can tell how it is counted."""
    if not any(name in parent.fields for name in PASSAGE):
        raise parent.error(f"no field {' or '.join(PASSAGE)}: give it, even if it is empty")
    parent.check_version(FORMAT_VERSION)
    options, first = _options(record)
    # In our own files, texts and letters are exact: an option may be "B", or open with "A. ".
    is_ours = record.get("format_version") is not None and isinstance(record.get(OPTIONS), Mapping)
    options = options if is_ours else unlettered(options)
    answer = plain(record.text(ANSWER))
    if first is not None or not (_NUMBER.fullmatch(answer) and int(answer) <= len(options)):
        answer = answer_letters(
            record, record.value(ANSWER), [""] * len(options) if is_ours else options, first
        )
    background = {kind: parent.get(name) for kind, name in BACKGROUND.items()}
    return Question(
        id=record.text(ID, optional=True) or parent.text(ID, optional=True),
        stem=record.text(STEM),
        options=options,
        answer=answer,
        passage=parent.text(PASSAGE, optional=True),
        translation=parent.text(TRANSLATION, optional=True),
        tags={tag: text for tag in TAGS if (text := parent.text(tag, optional=True))}
        | (record.mapping("tags") if record.get("format_version") else {}),
        place=record.place,
        kin=record.text("kin", optional=True),
        background={kind: _prose(value) for kind, value in background.items() if value}
        | (record.mapping("background") if record.get("format_version") else {}),
    )


def _prose(value: Any) -> str:
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _option_columns(record: Record) -> list[str]:
    """A, B, ..., option0, ... or choice1, ..., in order."""
    matches = (re.fullmatch(r"(?:option|choice)[ _]?(\d{1,2}|[a-z])|([a-z])", name) for name in record.fields)
    columns = {match[1] or match[2]: match[0] for match in matches if match}
    numbered = map(str, range("0" not in columns, 27))
    keys = list(takewhile(columns.__contains__, ascii_lowercase if "a" in columns else numbered))
    # A lone letter from further on, such as R's X, is some other column.
    if stray := [name for key, name in columns.items() if key not in keys and (len(name) > 1 or name < "i")]:
        raise record.error(f"there is an option {stray[0].upper()}, but one before it is missing")
    return [columns[key] for key in keys]


def _options(record: Record) -> tuple[tuple[str, ...], int | None]:
    """From a list, an object by letter, or columns; and the number of the first, if they have numbers."""
    listed, first = record.get(OPTIONS), None
    if listed is None or isinstance(listed, Mapping):
        holder = record if listed is None else Record(record.place, listed)
        columns = _option_columns(holder)
        values = [holder.get(column) for column in columns]
        first = int(columns[0][-1]) if columns and columns[0][-1] in "01" else None
        while values and values[-1] is None:  # a question may have fewer options than the table has columns
            values.pop()
    else:
        values = record.list(OPTIONS)
    options = ["" if value is None else record.as_text(value, "an option").strip() for value in values]
    if not 2 <= len(options) <= len(ascii_uppercase):
        raise record.error(
            f"{len(options)} option(s), and a question has 2 to 26: in `options`, or in A, B, ..."
        )
    if "" in options:  # no error, because published sets have such questions, and count them
        log.warning("%s: option %s is empty", record.place, ascii_uppercase[options.index("")])
    return tuple(options), first


def unlettered(options: Sequence[str]) -> tuple[str, ...]:
    def bare(letter: str, option: str) -> str:
        lead = _LETTERED.match(option)
        return option[lead.end() :] if lead and plain(lead[1]) == letter.lower() else option

    bared = tuple(
        bare(letter, option) or option for letter, option in zip(ascii_uppercase, options, strict=False)
    )
    # One option alone may really start with its letter, as "A、B两地" does.
    return bared if sum(a != b for a, b in zip(bared, options, strict=True)) > 1 else tuple(options)


def _from_c3(place: str, paragraphs: list[Any], asked: list[Any], name: Any) -> Iterator[Question]:
    """An answer here is always an option's text, even one that looks like a number."""
    passage = "\n".join(Record(place, {}).as_text(paragraph, "a paragraph") for paragraph in paragraphs)
    for number, fields in enumerate(asked, 1):
        record = Record(f"{place}, question {number}", fields)
        options = unlettered(_options(record)[0])
        if (answer := record.text(ANSWER)) not in options:
            raise record.error(f"the answer {answer[:40]!r} is not one of the choices")
        letter = ascii_uppercase[options.index(answer)]
        yield Question(f"{name}-{number}", record.text(STEM), options, letter, passage, place=record.place)


def _is_pages(value: Any) -> bool:
    pages = value.values() if isinstance(value, dict) else ()
    return bool(pages) and all(isinstance(page, dict) and "question-answer" in page for page in pages)


def _from_pages(place: str, pages: Mapping[str, Any]) -> Iterator[Question]:
    """ACRE's uncleaned web pages, where open questions and garbled ones stand among the others."""
    others = 0
    for address, fields in pages.items():
        page = Record(f"{place}, {address}", fields)
        passage, translation = page.text(PASSAGE, optional=True), page.text(TRANSLATION, optional=True)
        if not isinstance(asked := fields["question-answer"], dict):
            raise page.error("question-answer must be an object from questions to their answers")
        for number, (text, answer) in enumerate(asked.items(), 1):
            stem, *parts = (part.strip() for part in _RUN_ON.split(page.as_text(text, "a question")))
            letters, options, answer = "".join(parts[::2]), tuple(parts[1::2]), plain(answer).upper()
            whole = (
                passage and stem and len(options) > 1 and all(options) and ascii_uppercase.startswith(letters)
            )
            if whole and len(answer) == 1 and answer in letters and _GARBLING_SITE not in address:
                where = f"{page.place}, question {number}"
                yield Question(
                    f"{address}#{number}", stem, options, answer, passage, translation, place=where
                )
            else:
                others += 1
    log.info("%s: left out %d questions that are open or garbled", place.rpartition(", line")[0], others)
