"""Question files in the layouts that public sets use, told apart by their fields."""

import json
import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise, takewhile
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from closeread.questions import FORMAT_VERSION, Question
from runkit.errors import UserError
from runkit.files.accounting import Account, check_text
from runkit.files.names import aliases, excerpt, plain
from runkit.files.parquet import read_parquet
from runkit.files.records import Record, read_records
from runkit.files.text_files import UTF8, TextFile

log = logging.getLogger(__name__)

# What each part of a question is called, ours first.
PASSAGE = ("passage", "content", "context", "article", "or_text", "origin", "text", "原文", "文章", "材料")
TRANSLATION = ("translation", "tr_text", "tran_context_tyqw", "译文")
QUESTIONS = ("questions", "qas")
STEM = ("question", "idiom", "问题", "题干", "题目")
OPTIONS = ("options", "choices", "choice", "选项")
ANSWER = ("answer", "label", "答案", "正确答案")
ID = ("q_id", "id", "cid")
TAGS = ("source", "difficulty", "type", "period")
BACKGROUND = {"people": "personal_image", "eras": "reign_title", "dynasty": "dynasty-tyqw"}  # CRISIS's

# In ACRE's web pages, the options run on from the question.
_RUN_ON = re.compile(r"(?<![A-Za-z])([A-H])\s*[.．、:：]")
_GARBLING_SITE = "yuwen360.com"  # swaps words for false synonyms, such as 留守儿童 for 留守
_NUMBER = re.compile("[0-9]{1,2}")
_LETTERED = re.compile(r"[(（]?([A-ZＡ-Ｚ])\s*[.．、:：)）]\s*")
# An option's column, less its punctuation: d, option3, choiced, 选项d, d选项.
_OPTION_COLUMN = re.compile(r"(?:option|choice|选项|選項)(\d{1,2}|[a-z])|([a-z])(?:选项|選項|项)?")
_SHOWN = re.compile("option|choice|选项|選項|image|picture|图片")  # in the name of what a candidate must see
_AMBIGUOUS = ("origin", "idiom", "题目")  # beside a passage or a stem, these are its source or its title
_NO_PASSAGE = ("无", "無")


@dataclass(frozen=True)
class Columns:
    """The names that each part of a question may go by in one file."""

    passage: tuple[str, ...] = PASSAGE
    stem: tuple[str, ...] = STEM
    options: tuple[str, ...] = ()  # one field with a list, or a column for each option; none finds them
    answer: tuple[str, ...] = ANSWER
    header: Sequence[str] = ()  # of a table that has none
    ignore: Sequence[str] = ()  # fields that are left out on purpose
    ignore_key: str = ""  # the setting that lists them

    def account(self, path: Path) -> Account:
        """A second passage or stem, a picture or an option that is not read could change the answer."""
        rivals = set(aliases(self.passage + self.stem)).difference(_AMBIGUOUS)

        def matters(name: str, value: Any) -> bool:
            is_option = len(key := _option_key(name)) == 1 and key < "i"
            return name in rivals or is_option or _SHOWN.search(name) is not None

        return Account(path, matters, self.ignore, self.ignore_key)


USUAL = Columns()


def read_questions(path: Path, encoding: str = UTF8, columns: Columns = USUAL) -> list[Question]:
    """A table or JSON, with a question in each record or a passage and its questions."""
    if path.suffix.lower() != ".parquet" and not TextFile(path, encoding).is_json():
        rows = read_records(path, [columns.stem, columns.answer], columns.header, encoding=encoding)
        questions = from_rows(path, rows, columns)
        _check_merged_cells(questions)
        return [replace(q, passage="") if q.passage in _NO_PASSAGE else q for q in questions]
    questions, is_pages, account = [], False, columns.account(path)
    if path.suffix.lower() == ".parquet":
        values = read_parquet(path)
    else:  # ACRE's published pages repeat a few keys
        values = TextFile(path, encoding).json(may_repeat=_is_pages)
    for place, value in values:
        whole = Record(place, {})  # its parts are the records that the value holds
        is_pages = _is_pages(value)
        questions += _from_pages(whole, value) if is_pages else _from_json(whole, value, columns)
        account.check(whole)
    account.report()
    # Two of ACRE's files are all garbled, and must not keep its folder from being read.
    return _lettered(questions if is_pages else some(path, questions))


def from_rows(path: Path, rows: Iterable[Record], columns: Columns = USUAL) -> list[Question]:
    """From records that each hold their own passage."""
    return _lettered(some(path, [_question(row, row, columns) for row in columns.account(path).rows(rows)]))


def _check_merged_cells(questions: Sequence[Question]) -> None:
    """A CSV file keeps a merged cell's text in its first row alone, which no reader can tell from no text."""
    bare = [below for above, below in pairwise(questions) if above.passage and not below.passage]
    if 100 * len(bare) >= len(questions):
        raise UserError(
            f"{bare[0].place}: the passage is empty below a row that has one, as when merged cells are saved "
            "as CSV: give the workbook with its merged cells, repeat the passage, or write 无 for none"
        )
    for question in bare:  # too few to be the table's layout
        log.warning("%s: the passage is empty", question.place)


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


def _from_json(whole: Record, value: Any, columns: Columns) -> Iterator[Question]:
    match value:
        case [list(paragraphs), list(asked), name]:
            yield from _from_c3(whole, paragraphs, asked, name)
        case {"data": list(items)}:
            (wrapper := whole.part(whole.place, value)).get("data")
            for number, item in enumerate(items, 1):
                yield from _from_passage(wrapper.part(f"{whole.place}, record {number}", item), columns)
        case _:
            yield from _from_passage(whole.part(whole.place, value), columns)


def _from_passage(record: Record, columns: Columns) -> Iterator[Question]:
    if record.get(QUESTIONS) is None:
        yield _question(record, record, columns)
        return
    for number, fields in enumerate(record.list(QUESTIONS), 1):
        yield _question(record.part(f"{record.place}, question {number}", fields), record, columns)


def unanswered(record: Record, columns: Columns = USUAL) -> Question:
    """A question that is to be answered, from a record that holds its own passage and needs no answer."""
    return _asked(record, record, columns)[0]


def _question(record: Record, parent: Record, columns: Columns) -> Question:
    """An answer stays a number where only the whole file can tell how it is counted."""
    question, first = _asked(record, parent, columns)
    options, answer = question.options, plain(record.text(columns.answer))
    if first is not None or not (_NUMBER.fullmatch(answer) and int(answer) <= len(options)):
        texts = [""] * len(options) if _is_ours(record) else options
        answer = answer_letters(record, record.value(columns.answer), texts, first)
    return replace(question, answer=answer)


def _is_ours(record: Record) -> bool:
    """In our own files, texts and letters are exact: an option may be "B", or open with "A. "."""
    return record.get("format_version") is not None and isinstance(record.get(OPTIONS), Mapping)


def _asked(record: Record, parent: Record, columns: Columns) -> tuple[Question, int | None]:
    """All but the answer; and the number of the first option, if they have numbers."""
    if not any(name in parent.fields for name in aliases(columns.passage)):
        raise parent.error(f"no field {' or '.join(columns.passage)}: give it, even if it is empty")
    parent.check_version(FORMAT_VERSION)
    passage, stem = parent.text(columns.passage, optional=True), record.text(columns.stem)
    if record.text(columns.passage, optional=True) not in ("", passage):
        raise record.error("has a passage of its own, which is not that of its group: keep one")
    options, first = _options(record, columns.options)
    if not _is_ours(record):
        options = unlettered(options)
        for text in (passage, stem, *options):
            check_text(record.place, text)
    background = {kind: parent.get(name) for kind, name in BACKGROUND.items()}
    question = Question(
        id=record.text(ID, optional=True) or parent.text(ID, optional=True),
        stem=stem,
        options=options,
        answer="",
        passage=passage,
        translation=parent.text(TRANSLATION, optional=True),
        tags={tag: text for tag in TAGS if (text := parent.text(tag, optional=True))}
        | (record.mapping("tags") if record.get("format_version") else {}),
        place=record.place,
        assigned_group=record.text("kin", optional=True),
        background={kind: _prose(value) for kind, value in background.items() if value}
        | (record.mapping("background") if record.get("format_version") else {}),
    )
    return question, first


def _prose(value: Any) -> str:
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@lru_cache(maxsize=1024)
def _option_key(name: str) -> str:
    """The letter or number of the option whose column has this name, or nothing."""
    match = _OPTION_COLUMN.fullmatch(re.sub(r"[\W_]", "", name))
    return match[1] or match[2] if match else ""


def _option_columns(record: Record) -> list[str]:
    """A, B, ..., option0, ... or choice1, ..., in order."""
    columns = {key: name for name in record.fields if (key := _option_key(name))}
    numbered = map(str, range(0 if "0" in columns else 1, 27))
    keys = list(takewhile(columns.__contains__, ascii_lowercase if "a" in columns else numbered))
    # A lone letter from further on, such as R's X, is some other column.
    if stray := [name for key, name in columns.items() if key not in keys and (len(name) > 2 or key < "i")]:
        raise record.error(f"there is an option {stray[0].upper()}, but one before it is missing")
    return [columns[key] for key in keys]


def _options(record: Record, named: tuple[str, ...] = ()) -> tuple[tuple[str, ...], int | None]:
    """From a list, an object by letter, or columns; and the number of the first, if they have numbers."""
    if missing := [name for name in aliases(named) if name not in record.fields]:
        raise record.error(f"no field {missing[0]} (found {excerpt(list(record.fields))})")
    listed, first = None if len(named) > 1 else record.get(named or OPTIONS), None
    if listed is None or isinstance(listed, Mapping):
        holder = record if listed is None else record.part(record.place, listed)
        columns = aliases(named) if len(named) > 1 else _option_columns(holder)
        values = [holder.get(column) for column in columns]
        if columns and (key := _option_key(columns[0])) in ("0", "1"):
            first = int(key)
        while values and values[-1] is None:  # a question may have fewer options than the table has columns
            values.pop()
    else:
        values = record.list(named or OPTIONS)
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


def _from_c3(whole: Record, paragraphs: list[Any], asked: list[Any], name: Any) -> Iterator[Question]:
    """An answer here is always an option's text, even one that looks like a number."""
    passage = "\n".join(whole.as_text(paragraph, "a paragraph") for paragraph in paragraphs)
    for number, fields in enumerate(asked, 1):
        record = whole.part(f"{whole.place}, question {number}", fields)
        options = unlettered(_options(record)[0])
        if (answer := record.text(ANSWER)) not in options:
            raise record.error(f"the answer {answer[:40]!r} is not one of the choices")
        letter = ascii_uppercase[options.index(answer)]
        yield Question(f"{name}-{number}", record.text(STEM), options, letter, passage, place=record.place)


def _is_pages(value: Any) -> bool:
    pages = value.values() if isinstance(value, dict) else ()
    return bool(pages) and all(isinstance(page, dict) and "question-answer" in page for page in pages)


def _from_pages(whole: Record, pages: Mapping[str, Any]) -> Iterator[Question]:
    """ACRE's uncleaned web pages, where open questions and garbled ones stand among the others."""
    others = 0
    for address, fields in pages.items():
        page = whole.part(f"{whole.place}, {address}", fields)
        passage, translation = page.text(PASSAGE, optional=True), page.text(TRANSLATION, optional=True)
        if not isinstance(asked := page.get("question-answer"), dict):
            raise page.error("question-answer must be an object from questions to their answers")
        for number, (text, answer) in enumerate(asked.items(), 1):
            stem, *parts = (part.strip() for part in _RUN_ON.split(page.as_text(text, "a question")))
            letters, options, answer = "".join(parts[::2]), tuple(parts[1::2]), plain(answer).upper()
            is_whole = (
                passage and stem and len(options) > 1 and all(options) and ascii_uppercase.startswith(letters)
            )
            if is_whole and len(answer) == 1 and answer in letters and _GARBLING_SITE not in address:
                where = f"{page.place}, question {number}"
                yield Question(
                    f"{address}#{number}", stem, options, answer, passage, translation, place=where
                )
            else:
                others += 1
    log.info("%s: left out %d questions that are open or garbled", whole.place.rpartition(",")[0], others)
