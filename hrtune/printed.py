"""HRBench questions as text, in the layout of the paper's appendix."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import ascii_uppercase

from closeread.sources import answer_letters
from hrtune.chains import Line, parse_chain
from hrtune.hrbench import STEM, HistoryQuestion, whole_number
from runkit.errors import UserError
from runkit.files.names import plain
from runkit.files.records import Record, read_lines
from runkit.files.text_files import UTF8

log = logging.getLogger(__name__)

_START = "不定项选择题"
_FIELDS = {"论文": "paper", "年份": "year", "难度": "difficulty"}
_FIELD = re.compile(r"(论文|年份|难度)\s*[:：](.*)")
_SECTION = re.compile(r"(选项|正确答案|历史推理过程)\s*(?:[:：](.*)|$)")
_SOURCE = re.compile(r"史料\s*(\d{1,3})\s*(?:[:：](.*)|$)")
_OPTION = re.compile(r"(?:[-*]\s*)?([A-ZＡ-Ｚ])\s*[.．、:：](.*)")
_CHAIN = re.compile(r"(?:\d{1,2}\s*[.．、]\s*)?选项\s*([A-ZＡ-Ｚ])\s*(?:[:：](.*)|$)")
_ASKS = re.compile(r"^(?:问题?[:：]|.{0,12}(?:下列|以下|哪些).*(?:选项|说法|观点))")
_TITLE = re.compile(r"#(?!.*正确答案)|A\.\d\.\d\s|[-=_*]{3,}$")  # Markdown's, or the appendix's


def read_printed(path: Path, encoding: str = UTF8) -> Iterator[HistoryQuestion]:
    """Each question opens with a line that starts 不定项选择题. What stands before the first is unused."""
    blocks: list[list[Line]] = []
    titles: list[Line] = []  # which belong to no question if the next line opens one
    opening = 0
    for place, raw in read_lines(path, encoding):
        line = raw.replace("**", "").strip().lstrip("#").strip()
        if line.startswith(_START):
            blocks.append([(place, line.removeprefix(_START).strip())])
            titles = []
        elif _TITLE.match(raw.strip()):
            titles.append((place, line))
        elif blocks and line:
            blocks[-1] += [*(title for title in titles if title[1].strip("-=_*")), (place, line)]
            titles = []
        elif line:
            opening += 1
    if not blocks:
        raise UserError(f"{path}: no line starts with {_START}, as each question must")
    if opening:
        log.info("%s: unused: the %d line(s) before the first question", path, opening)
    return map(_question, blocks)


def _question(block: Sequence[Line]) -> HistoryQuestion:
    place = block[0][0]
    sections: dict[str, list[Line]] = {"": []}
    current = sections[""]
    labels: dict[str, str] = {}
    for where, line in block:
        if label := _FIELD.match(line):
            labels[_FIELDS[label[1]]] = label[2]
            continue
        if heading := _SECTION.match(line):
            if heading[1] in sections:
                raise UserError(f"{where}: a second {heading[1]}: does each question open with {_START}?")
            current, line = sections.setdefault(heading[1], []), (heading[2] or "").strip()
        if line:
            current.append((where, line))
    if missing := [name for name in ("选项", "正确答案") if not sections.get(name)]:
        raise UserError(f"{place}: this question has no {missing[0]}：")

    opening, sources = _items(sections[""], _SOURCE, [*map(str, range(1, 1000))], "史料")
    stray, options = _items(sections["选项"], _OPTION, ascii_uppercase, "option ")
    loose, chains = _items(sections.get("历史推理过程", []), _CHAIN, ascii_uppercase, "选项")
    for lines, expected in ((stray, "A. and an option"), (loose, "1. 选项A：")):
        if lines:
            raise UserError(f"{lines[0][0]}: expected {expected}")
    if sources and len(sources[-1]) > 1 and _ASKS.search((last := sources[-1][-1])[1]):
        raise UserError(f"{last[0]}: this reads as part of the last source: put the question before 史料1")
    fields = Record(place, labels)
    texts = tuple("".join(text for _, text in lines) for lines in options)
    where, answer = sections["正确答案"][0][0], "".join(text for _, text in sections["正确答案"])
    return HistoryQuestion(
        tuple("\n".join(text for _, text in lines) for lines in sources),
        texts,
        answer_letters(Record(where, {}), answer, texts),
        tuple(parse_chain(lines, len(sources)) for lines in chains),
        "".join(line for _, line in opening) or STEM,
        fields.text("paper", optional=True),
        whole_number(fields, "year"),
        whole_number(fields, "difficulty"),
        place,
    )


def _items(
    lines: Sequence[Line], heading: re.Pattern[str], labels: Sequence[str], kind: str
) -> tuple[list[Line], list[list[Line]]]:
    """The lines before the first heading, and those under each. The headings must come in order."""
    items: list[list[Line]] = [[]]
    for place, line in lines:
        if match := heading.match(line):
            if (expected := labels[(len(items) - 1) % len(labels)]).lower() != plain(match[1]):
                raise UserError(f"{place}: expected {kind}{expected}, found {kind}{match[1]}")
            items.append([])
            line = (match[2] or "").strip()
        if line:
            items[-1].append((place, line))
    return items[0], items[1:]
