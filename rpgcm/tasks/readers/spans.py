"""Texts with spans: entities, words or punctuation marks."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from pathlib import Path
from typing import Any

from closeread.copies import wordings
from closeread.letters import simplified
from rpgcm.books.files import paragraphs
from rpgcm.tasks.marks import take_marks
from rpgcm.tasks.readers.rows import Examples, task_rows, text_example
from rpgcm.tasks.tags import OUTSIDE, to_spans
from rpgcm.tasks.task import Task
from runkit.errors import UserError
from runkit.files.accounting import check_text
from runkit.files.names import plain
from runkit.files.records import Record, read_lines
from runkit.files.text_files import TextFile

log = logging.getLogger(__name__)

# A character, perhaps in a CSV's quotes, and its other columns: `孔 B-PER`, `孔 nr B-PER`, `",",O`.
_CONLL = re.compile(r'(?:"(""|.)"|(.))[ \t,;](.*)')
_CELL = re.compile(r'[^\s",;]+')
_TAG = re.compile("O|[BIMES]-.+", re.IGNORECASE)
_LONGEST_TEXT = 10_000  # characters between two blank lines: more are a whole book
_LONGEST_SENTENCE = 200  # characters, where a book has no punctuation
_SENTENCE_END = re.compile("[。！？!?]+[”’」』》）)]*")
_NO_ENTITY = ("", "无", "無", "none", "null", "-")


def offsets(path: Path, task: Task) -> Examples:
    """A text and a list of [start, end, kind], as in GLNER and doccano."""
    label = task.column("label")
    for row in task_rows(path, task, task.column("text"), label):
        text, spans = row.text(task.column("text"), strip=False), set()
        for span in _listed(row, label):
            match span:
                case [int(start), int(stop), str(kind)] if 0 <= start < stop <= len(text) and kind.strip():
                    spans.add((start, stop, kind.strip()))
                case _:
                    raise row.error(
                        f"{span!r} is not [start, end, kind] within the text's {len(text)} characters"
                    )
        for one, other in pairwise(sorted(spans)):
            if other[0] < one[1]:
                raise row.error(f"{list(one)} and {list(other)} overlap, and a character has one tag")
        yield text_example(row.place, text, tuple(sorted(spans)))


def mentions(path: Path, task: Task) -> Examples:
    """A text and its entities, without places or kinds. Each counts wherever it occurs, longest first."""
    texts, label = task.column("text"), task.column("label")
    absent: list[tuple[Record, str]] = []
    total = 0
    for row in task_rows(path, task, texts, label):
        text, cell = row.text(texts), row.get(label)
        is_plain = isinstance(cell, str) and not cell.lstrip().startswith("[")
        listed = re.split("[、，,；;]", cell) if is_plain else _listed(row, label)
        names = {row.as_text(name, "an entity").strip() for name in listed}
        written = {name: _as_written(name, text) for name in sorted(names) if plain(name) not in _NO_ENTITY}
        absent += [(row, name) for name, form in written.items() if not form]
        total += len(written)
        entities = sorted(filter(None, written.values()), key=len, reverse=True)
        found = re.finditer("|".join(map(re.escape, entities)), text) if entities else ()
        yield text_example(row.place, text, tuple((*match.span(), "entity") for match in found))
    if absent:  # C³Bench has a few
        row, name = absent[0]
        cause = f"the entity {name[:40]} is not in the text, as {len(absent):,} of {total:,} are not"
        if 2 * len(absent) > total:
            raise row.error(f"{cause}: check task.columns")
        log.warning("%s: %s. Those are neither trained on nor scored", row.place, cause)


def _as_written(name: str, text: str) -> str:
    """The part of the text that differs from the name in punctuation or script at most, or nothing."""
    if name in text:
        return name
    wanted, *characters = wordings([name, *text])
    places = [place for place, character in enumerate(characters) for _ in character]
    start = "".join(characters).find(wanted) if wanted else -1
    return text[places[start] : places[start + len(wanted) - 1] + 1] if start >= 0 else ""


def conll(path: Path, task: Task) -> Examples:
    """A character and its tag on each line. Where no blank lines part the texts, each sentence is one."""
    # CHisIEC tags a byte-order mark, which is gone by now and leaves its O alone.
    lines = ((place, line) for place, line in read_lines(path, task.encoding) if line != f"\t{OUTSIDE}")
    runs = groupby(lines, key=lambda line: not line[1].strip(" \t,;"))
    kinds = tuple(task.labels or ())
    blocks = [[_tagged(place, line, kinds) for place, line in run] for blank, run in runs if not blank]
    if wide := next((place for block in blocks for place, *_, is_wide in block if is_wide), None):
        log.info("%s: unused: each column but the character and its tag", wide)
    for block in blocks:
        places, characters, tags, _ = zip(*block, strict=True)
        text, ends = "".join(characters), [len(block)]
        if task.as_sentences and (len(blocks) == 1 or len(block) > _LONGEST_TEXT):
            ends = list(_sentence_ends(text, tags))
            log.info("%s: no blank line parts this text, so it is read as %d sentences", places[0], len(ends))
        for start, stop in pairwise([0, *ends]):
            yield text_example(places[start], text[start:stop], to_spans(tags[start:stop]))


def _tagged(place: str, line: str, kinds: tuple[str, ...]) -> tuple[str, str, str, bool]:
    """The place, the character, its tag, and whether the line has other columns."""
    cells = _CELL.findall(match[3]) if (match := _CONLL.fullmatch(line)) else []
    if not match or len(tags := [cell for cell in cells if _TAG.fullmatch(cell)]) != 1:
        raise UserError(f"{place}: expected a character and a tag such as O or B-NAME, found {line[:40]!r}")
    if (tag := _plain_tag(tags[0], kinds)) is None:
        raise UserError(f"{place}: the label {tags[0][2:]!r} is not one of {', '.join(kinds)}")
    return place, (match[1] or match[2])[0], tag, len(cells) > 1


@lru_cache(maxsize=1024)
def _plain_tag(tag: str, kinds: tuple[str, ...]) -> str | None:
    """None for a kind that is not listed."""
    role, kind = tag[:2].upper(), plain(tag[2:])
    is_listed = not kinds or role == OUTSIDE or simplified(kind) in [simplified(plain(k)) for k in kinds]
    return role + kind if is_listed else None


def _sentence_ends(text: str, tags: Sequence[str]) -> Iterator[int]:
    """None is inside a span."""
    inside = {place for start, stop, _ in to_spans(tags) for place in range(start + 1, stop)}
    marked = {match.end() for match in _SENTENCE_END.finditer(text)}
    last = 0
    for place in range(1, len(text)):
        if place not in inside and (place in marked or place - last >= _LONGEST_SENTENCE):
            yield (last := place)
    yield len(text)


def tagged_words(path: Path, task: Task) -> Examples:
    """EvaHan: `word/tag` between spaces. A word is right if both its ends and its tag are."""
    for place, line in read_lines(path, task.encoding):
        text, spans, is_tagged = "", [], "/" in line
        for item in line.split():
            word, _, tag = item.rpartition("/")
            if word and tag:
                spans.append((len(text), len(text) + len(word), tag))
            elif "/" in item or not is_tagged:
                raise UserError(f"{place}: {item[:40]!r} is not word/tag")
            else:  # as three words of the published training file are
                log.warning("%s: %s has no tag, so it is in no span", place, item[:40])
            text += word or item
        if text:
            yield text_example(place, text, tuple(spans))


def marked_characters(path: Path, task: Task) -> Examples:
    """WYWEB's PUNC: a text, and for each of its characters O or the mark that follows."""
    for row in task_rows(path, task, task.column("text"), task.column("label")):
        text, marks = row.text(task.column("text"), strip=False), row.text(task.column("label"))
        text = text if len(text) == len(marks) else text.strip()
        if len(text) != len(marks):
            raise row.error(f"{len(text)} characters, but {len(marks)} labels")
        spans = tuple((i, i + 1, mark) for i, mark in enumerate(marks) if mark.upper() != OUTSIDE)
        yield text_example(row.place, text, spans)


def punctuated_texts(path: Path, task: Task) -> Examples:
    """Any punctuated text: the paragraphs of a book, or a column."""
    file, column = TextFile(path, task.encoding), task.column("text")
    texts: Iterable[tuple[str, str]] = paragraphs(path, task.encoding)
    if file.suffix != ".txt" or file.is_json() or task.header:
        texts = ((row.place, row.text(column)) for row in task_rows(path, task, column))
    for place, text in texts:
        check_text(place, text)  # while #N/A still has its punctuation
        written, _, marks = take_marks(text)
        if written:
            yield text_example(place, written, marks)


def _listed(row: Record, column: tuple[str, ...]) -> list[Any]:
    """An empty cell is an empty list, and a missing field is an error."""
    blank = row.get(column) is None and any(plain(name) in row.fields for name in column)
    return [] if blank else row.list(column)
