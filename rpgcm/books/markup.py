"""One line of a file: which of its characters are the book's, and which are markup.

Mandoku is the format of the Kanseki Repository. Plain text may have Markdown's headers and links.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from rpgcm.books.characters import COMPOSITION, as_read

SNIFFED = 40  # lines, in which a Mandoku file shows its header or its first page break
# "# -*- mode: mandoku -*-", "#+TITLE: 論語", or in an excerpt, a page break or the end of an edition's line
_IS_MANDOKU = re.compile(
    r"^\W{0,8}#(?>.*?-\*-).*mode:\s*mandoku|^\W{0,8}#\+(?:TITLE|PROPERTY):|<pb:|¶\s*$", re.I
)
_BREAK = r"<(?:pb|md):[^<>]*>|¶"  # of this edition's page, of another's, or of a line
_PAGE = re.compile(r"<pb:([^<>]*)>")
# What stands before a line's text: spaces, breaks, and a paragraph's number, such as B7 or the 1 of 1《關雎》
_LEAD = re.compile(rf"(?:[\s\ufeff]|{_BREAK})*+(?:[A-Z][0-9]++(?:\.[0-9]+)*+|[A-Z]?[0-9]*+(?=《))?")
_HEADING_LEAD = re.compile(r"[\s\ufeff]*[*#]+\s*(?:[0-9][0-9.]*+\s+)?")
_INNER = re.compile(rf"{_BREAK}|(?<![0-9])[A-Z]?[0-9]++(?:\.[0-9]+)++")  # a break, or a number such as 1.2
# The target of a Markdown link, or a web address
_ADDRESS = re.compile(r"(?<=\])\((?=#|[^()\s]*?\.[A-Za-z])[^()]*+\)|https?://[\w./%?=&#:~+-]++")
_FRONT_MATTER = re.compile(r"\ufeff?---\s*[\w-]+:.*?[\r\n]---(?=\s|$)", re.S)
_SPACE = re.compile(r"[\s\ufeff]*")

# A composition matches too, so that its brackets and slashes are not taken for a note's.
MANDOKU_NOTE = re.compile(rf"{COMPOSITION}|\((?P<note>(?:{COMPOSITION}|[^()])*+)\)")
_PLAIN_NOTE = re.compile(rf"{COMPOSITION}|[(（](?P<note>(?:{COMPOSITION}|[^()（）])*+)[)）]")
_COLUMN_BREAK = re.compile(rf"{COMPOSITION}|(?P<slash>/)")  # between the two columns of a note
# A file may begin or end in the middle of a note.
_NOTE_END, _NOTE_START = (
    re.compile(r"[^()/]{0,40}/[^()/]{0,40}\)"),
    re.compile(r"\([^()/]{0,40}/[^()/]{0,40}$"),
)


class Line(NamedTuple):
    source: str  # with its ending
    kind: Literal["text", "heading", "blank", "markup"]
    spans: list[tuple[int, int]]  # the parts of `source` that are the book's own characters
    text: str  # those parts, joined
    indent: int = 0
    width: int = 0  # in characters, with the indent


def is_mandoku(lines: Iterable[str]) -> bool:
    return any(map(_IS_MANDOKU.search, lines))


def front_matter(lines: Sequence[str]) -> list[Line]:
    """The header of a Markdown file, between two lines of `---`, if these first lines hold one."""
    if not _FRONT_MATTER.match("".join(lines)):
        return []
    last = next(number for number, line in enumerate(lines) if number and line.startswith("---"))
    return [Line(line, "markup", [], "") for line in lines[: last + 1]]


def pages(source: str) -> list[tuple[int, str]]:
    """Where each page begins, and its name."""
    return [(match.start(), match[1]) for match in _PAGE.finditer(source)]


def notes(text: str, mandoku: bool) -> Iterator[tuple[slice, slice]]:
    """Each note of a paragraph, with its brackets and without them."""
    start = 0
    if mandoku and (match := _NOTE_END.match(text)):
        start = match.end()
        yield slice(0, start), slice(0, start - 1)
    for match in (MANDOKU_NOTE if mandoku else _PLAIN_NOTE).finditer(text, start):
        start = match.end()
        if match["note"] is not None:
            yield slice(*match.span()), slice(*match.span("note"))
    if mandoku and (match := _NOTE_START.search(text, start)):
        yield slice(*match.span()), slice(match.start() + 1, match.end())


def columns(text: str, note: slice) -> list[slice]:
    found, start = [], note.start
    for match in _COLUMN_BREAK.finditer(text, note.start, note.stop):
        if match["slash"]:
            found.append(slice(start, match.start()))
            start = match.end()
    return [*found, slice(start, note.stop)]


def read_plain(source: str) -> Line:
    start, stop = _end(_SPACE, source), len(source.rstrip())
    if start >= stop:
        return Line(source, "blank", [], "")
    if source.startswith("#", start):
        start = min(_end(_HEADING_LEAD, source), stop)
        return Line(source, "heading", [(start, stop)], source[start:stop])
    indent = start - source.count("\ufeff", 0, start)
    spans = _between(_ADDRESS, source, start)
    text = "".join(source[begin:end] for begin, end in spans)
    return Line(source, "text" if text else "markup", spans, text, indent, indent + stop - start)


def read_mandoku(source: str) -> Line:
    opening = source[_end(_SPACE, source) :][:1]
    if opening in ("", "#"):
        return Line(source, "markup" if opening else "blank", [], "")
    start = _end(_HEADING_LEAD if opening == "*" else _LEAD, source)
    spans = _between(_INNER, source, start)
    text = "".join(source[begin:end] for begin, end in spans).replace("|", " ")  # "|" divides a table's cells
    if opening == "*":
        return Line(source, "heading", spans, text)
    if not text:
        return Line(source, "markup", [], "")
    indent = source.count("\u3000", 0, start)
    return Line(source, "text", spans, text, indent, indent + len(as_read(MANDOKU_NOTE.sub(_as_set, text))))


def _as_set(match: re.Match[str]) -> str:
    """A note's two columns stand side by side, so it takes the room of the longer one."""
    return match[0] if match["note"] is None else max(as_read(match["note"]).split("/"), key=len)


def _between(markup: re.Pattern[str], source: str, start: int) -> list[tuple[int, int]]:
    """The spans from `start` that are not markup, less the spaces at the line's end."""
    spans = []
    for match in markup.finditer(source, start):
        spans.append((start, match.start()))
        start = match.end()
    spans.append((start, len(source)))
    while spans:
        start, stop = spans.pop()
        if kept := len(source[start:stop].rstrip()):
            return [*spans, (start, start + kept)]
    return []


def _end(pattern: re.Pattern[str], source: str) -> int:
    match = pattern.match(source)
    return match.end() if match else 0
