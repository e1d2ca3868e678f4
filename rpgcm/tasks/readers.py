"""Each benchmark's own files, and users' tables, as examples. `task.reader` names one of `READERS`."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, pairwise, zip_longest
from pathlib import Path
from typing import Any

from closeread.overlap import group_copies
from closeread.sources import answer_letters, read_questions
from rpgcm.tasks.marks import take_marks
from rpgcm.tasks.tags import OUTSIDE, to_spans
from rpgcm.tasks.task import Example, Task
from runkit.cache import fingerprint
from runkit.errors import UserError
from runkit.predictions import Answer
from runkit.records import Record, plain, read_lines, read_records
from runkit.text_files import TextFile

log = logging.getLogger(__name__)

Examples = Iterator[Example]

MAX_BLANKS = 100  # in one text, which each blank's example repeats
_SENTIMENTS = ("negative", "implicit negative", "neutral", "implicit positive", "positive")
_BLANK = re.compile(r"#idiom\d*#")
_CONLL = re.compile(r'(?:"(""|.)"|(.))[ \t,;]+"?(O|[BIMES]-[^\s",;]+)"?[ \t,;]*', re.IGNORECASE)


def labelled_texts(path: Path, task: Task) -> Examples:
    """A text, perhaps a second one, and a class."""
    text, pair, label = map(task.column, ("text", "pair", "label"))
    for row in read_records(path, [text, label, *([pair] if pair else [])], task.header):
        yield _example(row.place, row.text(text), row.text(label), query=row.text(pair) if pair else "")


def poems(path: Path, task: Task) -> Examples:
    """FSPC. A poem and each of its lines are examples, as in WYWEB's own code."""
    for row in read_records(path, ["poem"]):
        lines = [line.strip() for line in row.text("poem").split("|")]
        nested = row.get(("sentiments", "setiments"))  # the second is the original data set's spelling
        labels = row if nested is None else Record(row.place, nested)
        group = fingerprint(whole := "，".join(lines) + "。")
        if not all(lines) or labels.get(f"line{len(lines) + 1}") is not None:
            raise row.error("the poem's lines, between vertical bars, do not match its sentiments")
        for key, text in [("holistic", whole), *((f"line{n}", line) for n, line in enumerate(lines, 1))]:
            label = labels.text(key)
            label = dict(zip("12345", _SENTIMENTS, strict=True)).get(plain(label), label)
            yield Example(text, label, group, place=row.place)


def questions(path: Path, task: Task) -> Examples:
    """Any layout that `closeread` knows."""
    for question in group_copies(read_questions(path)):
        if len(question.answer) > 1:
            raise UserError(
                f"{question.place}: the answer is {question.answer}, and this head picks one option"
            )
        yield Example(
            question.passage, question.answer, question.group, question.stem, question.options, question.place
        )


def idiom_blanks(path: Path, task: Task) -> Examples:
    """ChID, with an example for each blank, and FewCLUE's cut of it."""
    for row in read_records(path, ["content", "candidates"]):
        content, candidates = row.text("content"), row.list("candidates")
        if len(parts := _BLANK.split(content)) - 1 > MAX_BLANKS:
            raise row.error(f"{len(parts) - 1:,} blanks, and the limit is {MAX_BLANKS}")
        if row.get("groundTruth") is None:
            candidates, answers = [candidates], [row.value("answer")]
        else:
            answers = row.list("groundTruth")
        if not len(parts) - 1 == len(candidates) == len(answers) or not all(
            isinstance(c, list) for c in candidates
        ):
            raise row.error(
                f"{len(parts) - 1} #idiom# blank(s), {len(candidates)} list(s) of candidates "
                f"and {len(answers)} answer(s)"
            )
        for blank, (listed, answer) in enumerate(zip(candidates, answers, strict=True), 1):
            options = tuple(row.as_text(option, "a candidate").strip() for option in listed)
            text = "□□□□".join(parts[:blank]) + "【？】" + "□□□□".join(parts[blank:])
            gold = answer_letters(row, answer, options, first=0)
            yield Example(text, gold, fingerprint(content), options=options, place=row.place)


def offsets(path: Path, task: Task) -> Examples:
    """A text and a list of [start, end, kind], as in GLNER and doccano."""
    label = task.column("label")
    for row in read_records(path, [task.column("text"), label], task.header):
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
        yield _example(row.place, text, tuple(sorted(spans)))


def mentions(path: Path, task: Task) -> Examples:
    """A text and its entities, without places or kinds. Each counts wherever it occurs, longest first."""
    label = task.column("label")
    for row in read_records(path, [task.column("text"), label], task.header):
        text, cell = row.text(task.column("text")), row.get(label)
        is_plain = isinstance(cell, str) and not cell.lstrip().startswith("[")
        listed = re.split("[、，,；;]", cell) if is_plain else _listed(row, label)
        names = {row.as_text(name, "an entity").strip() for name in listed} - {""}
        entities = sorted(names, key=lambda name: (-len(name), name))
        if absent := [name for name in entities if name not in text]:
            raise row.error(f"the entity {absent[0]} is not in the text")
        found = re.finditer("|".join(map(re.escape, entities)), text) if entities else ()
        yield _example(row.place, text, tuple((*match.span(), "entity") for match in found))


def conll(path: Path, task: Task) -> Examples:
    """A character and its tag on each line, and a blank line between texts."""
    for blank, lines in groupby(read_lines(path), key=lambda line: not line[1].strip(" \t,;")):
        if blank:
            continue
        block, characters, tags = list(lines), [], []
        for place, line in block:
            if not (match := _CONLL.fullmatch(line)):
                raise UserError(
                    f"{place}: expected a character and a tag such as O or B-NAME, found {line[:40]!r}"
                )
            character, tag = (match[1] or match[2])[0], match[3][0].upper() + match[3][1:]
            if task.labels and tag != OUTSIDE and plain(tag[2:]) not in map(plain, task.labels):
                raise UserError(f"{place}: the label {tag[2:]!r} is not one of {', '.join(task.labels)}")
            characters.append(character)
            tags.append(tag[:2] + plain(tag[2:]))
        yield _example(block[0][0], "".join(characters), to_spans(tags))


def tagged_words(path: Path, task: Task) -> Examples:
    """EvaHan: `word/tag` between spaces. A word is right if both its ends and its tag are."""
    for place, line in read_lines(path):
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
            yield _example(place, text, tuple(spans))


def marked_characters(path: Path, task: Task) -> Examples:
    """WYWEB's PUNC: a text, and for each of its characters O or the mark that follows."""
    for row in read_records(path, [task.column("text"), task.column("label")], task.header):
        text, marks = row.text(task.column("text"), strip=False), row.text(task.column("label"))
        text = text if len(text) == len(marks) else text.strip()
        if len(text) != len(marks):
            raise row.error(f"{len(text)} characters, but {len(marks)} labels")
        spans = tuple((i, i + 1, mark) for i, mark in enumerate(marks) if mark.upper() != OUTSIDE)
        yield _example(row.place, text, spans)


def punctuated_texts(path: Path, task: Task) -> Examples:
    """Any punctuated text: the lines of a .txt file, or a column."""
    texts: Iterable[tuple[str, str]] = read_lines(path)
    if TextFile(path).suffix != ".txt":
        rows = read_records(path, [task.column("text")], task.header)
        texts = ((row.place, row.text(task.column("text"))) for row in rows)
    for place, text in texts:
        written, _, marks = take_marks(text)
        if written:
            yield _example(place, written, marks)


def pairs(path: Path, task: Task) -> Examples:
    """A text and its translation."""
    source, target = task.column("text"), task.column("label")
    for row in read_records(path, [source, target], task.header):
        yield _example(row.place, row.text(source), row.text(target))


def aligned_lines(path: Path, task: Task) -> Examples:
    """A file of texts, and one of their translations. `task.columns` gives the endings of the two names."""
    if (ending := _ending(path, task)) is None:
        raise UserError(
            f"{path}: not a file of sources, whose name ends in {' or '.join(task.column('text'))}: "
            "name that one, or set task.columns.text"
        )
    names = [path.name[: -len(ending)] + other for other in task.column("label")]
    # Listing the folder for each of its files would take quadratic time.
    found = [file for name in names if (file := path.parent / name).is_file()] or [
        file for file in path.parent.iterdir() if file.name.lower() in map(str.lower, names)
    ]
    if len(found) != 1:
        raise UserError(
            f"{path}: {len(found)} files of translations beside it, named {' or '.join(names)}, and it "
            "needs one: set task.columns.label to the ending of its name"
        )
    sides = [[(place, line.strip()) for place, line in read_lines(file)] for file in (path, found[0])]
    sources, targets = (sum(bool(line) for _, line in side) for side in sides)
    if sources != targets:
        raise UserError(f"{path}: {sources:,} lines of text, but {found[0].name} has {targets:,}")
    for (place, source), (other, target) in zip_longest(*sides, fillvalue=("", "")):
        if source and target:
            yield _example(place, source, target)
        elif source or target:  # skipping it might shift every later pair
            raise UserError(f"{place if source else other}: the same line of the other file is blank")


def aligned_sources(folder: Path, task: Task) -> dict[Path, str]:
    """Each source file under the folder, and its path there without its ending."""
    return {
        file: file.relative_to(folder).as_posix()[: -len(ending)].rstrip("./_-")
        for file in sorted(folder.rglob("[!.]*"))
        if (ending := _ending(file, task)) and file.is_file()
    }


def _ending(file: Path, task: Task) -> str | None:
    return next((end for end in task.column("text") if file.name.lower().endswith(end.lower())), None)


def _example(place: str, text: str, gold: Answer, query: str = "") -> Example:
    return Example(text, gold, fingerprint(text), query, place=place)


def _listed(row: Record, column: tuple[str, ...]) -> list[Any]:
    """An empty cell is an empty list, and a missing field is an error."""
    blank = row.get(column) is None and any(plain(name) in row.fields for name in column)
    return [] if blank else row.list(column)


READERS: dict[str, Callable[[Path, Task], Examples]] = {
    reader.__name__: reader
    for reader in (
        *(labelled_texts, poems),
        *(questions, idiom_blanks),
        *(offsets, mentions, conll, tagged_words),
        *(marked_characters, punctuated_texts),
        *(pairs, aligned_lines),
    )
}
