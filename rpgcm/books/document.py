"""A book's file as blocks, which add up to it exactly, and each block's passages of running text."""

import io
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, islice
from typing import Literal, NamedTuple

from rpgcm.books import markup
from rpgcm.books.layout import Layout, Lines, with_layouts
from rpgcm.books.markup import Line
from runkit.files.text_files import MAX_LINE, BadInput

Kind = Literal["text", "commentary", "heading"]


class Place(NamedTuple):
    page: str | None  # as the edition's page break names it
    line: int  # of the file, from 1


@dataclass(frozen=True)
class Passage:
    """A paragraph without its notes, one note, or a heading: with no markup, across line and page ends."""

    kind: Kind
    text: str
    offsets: "array[int]" = field(repr=False)  # of each code point of `text`, in its block's source


@dataclass(frozen=True)
class Block:
    """The lines of one paragraph or heading, or the lines between two of them."""

    source: str
    passages: list[Passage]  # the text or heading first, if it has one, and then its notes
    first_line: int
    line_starts: list[int] = field(repr=False)
    pages: list[tuple[int, str | None]] = field(
        repr=False
    )  # where each begins; the first is the one in force

    def place(self, offset: int) -> Place:
        page = self.pages[bisect_right(self.pages, offset, key=lambda page: page[0]) - 1][1]
        return Place(page, self.first_line + bisect_right(self.line_starts, offset) - 1)


def insert(text: str, insertions: Iterable[tuple[int, str]]) -> str:
    """`text`, with each addition put before the offset that comes with it."""
    parts, start = [], 0
    for offset, addition in sorted(insertions):
        parts += [text[start:offset], addition]
        start = offset
    return "".join([*parts, text[start:]])


def read_string(text: str, lines: Lines = "auto") -> Iterator[Block]:
    return read_book(io.StringIO(text, newline=""), "the text", lines)


def read_book(sources: Iterable[str], name: object, lines: Lines = "auto") -> Iterator[Block]:
    """Holds one paragraph, and a few hundred lines, at a time.

    Args:
        sources: The file's lines, with their endings.
        name: Of the file, for errors.
    """
    sources = iter(sources)
    head = list(islice(sources, markup.SNIFFED))
    mandoku = markup.is_mandoku(head)
    header = markup.front_matter(head)
    read = markup.read_mandoku if mandoku else markup.read_plain
    parsed = chain(header, map(read, chain(head[len(header) :], sources)))
    number, page = 1, None
    for group, layout in _grouped(with_layouts(parsed, mandoku, lines), name):
        block = _block(group, layout, number, page)
        number, page = number + len(group), block.pages[-1][1]
        yield block


def batched(blocks: Iterable[Block], characters: int) -> Iterator[list[Block]]:
    """Runs of blocks with about this many characters in their passages, however the lines are wrapped."""
    batch: list[Block] = []
    size = 0
    for block in blocks:
        batch.append(block)
        size += sum(len(passage.text) for passage in block.passages)
        if max(size, len(batch)) >= characters:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _grouped(lines: Iterable[tuple[Line, Layout]], name: object) -> Iterator[tuple[list[Line], Layout]]:
    """A page break or a comment may stand inside a paragraph. A blank line or a heading ends it."""
    group: list[Line] = []
    last_text, size = None, 0
    for number, (line, layout) in enumerate(lines, 1):
        is_inside = last_text is not None and (
            line.kind == "markup" or (line.kind == "text" and layout.continues(last_text, line))
        )
        if group and not is_inside:
            yield group, layout
            group, last_text, size = [], None, 0
        group.append(line)
        if line.kind == "text":
            last_text = line
        if (size := size + len(line.source.rstrip("\r\n"))) > MAX_LINE:
            raise BadInput(
                f"{name}, line {number}: a paragraph of over {MAX_LINE:,} characters: add blank lines"
            )
    if group:
        yield group, layout


def _block(lines: list[Line], layout: Layout, first_line: int, page: str | None) -> Block:
    source = "".join(line.source for line in lines)
    starts = list(accumulate((len(line.source) for line in lines[:-1]), initial=0))
    pages: list[tuple[int, str | None]] = [(0, page)]
    offsets = array("i")
    for start, line in zip(starts, lines, strict=True):
        for begin, end in line.spans:
            offsets.extend(range(start + begin, start + end))
        if layout.mandoku and not line.source.lstrip().startswith("#"):
            pages += [(start + at, name) for at, name in markup.pages(line.source)]
    text = "".join(line.text for line in lines)
    if lines[0].kind != "text":
        passages = [Passage("heading", text, offsets)]
    else:
        passages = _without_notes(Passage("text", text, offsets), layout.mandoku, source)
        if layout.is_title(passages[0].text, lines[0].indent):
            passages[0] = replace(passages[0], kind="heading")
    return Block(source, [passage for passage in passages if passage.text.strip()], first_line, starts, pages)


def _without_notes(whole: Passage, mandoku: bool, source: str) -> list[Passage]:
    """The paragraph, and then each of its notes. A woodblock reopens a note on each of its lines."""
    main: list[slice] = []
    notes: list[list[slice]] = []
    start = 0
    for outer, inner in markup.notes(whole.text, mandoku):
        is_reopened = mandoku and notes and start == outer.start and _ends_a_line(whole, start, source)
        if not is_reopened:
            notes.append([])
        notes[-1] += markup.columns(whole.text, inner) if mandoku else [inner]
        main.append(slice(start, outer.start))
        start = outer.stop
    main.append(slice(start, len(whole.text)))
    return [_part(whole, "text", main), *(_part(whole, "commentary", note) for note in notes)]


def _ends_a_line(passage: Passage, index: int, source: str) -> bool:
    between = source[passage.offsets[index - 1] : passage.offsets[index]]
    return "\n" in between or "\r" in between


def _part(whole: Passage, kind: Kind, slices: list[slice]) -> Passage:
    offsets = array("i")
    for part in slices:
        offsets += whole.offsets[part]
    return Passage(kind, "".join(whole.text[part] for part in slices), offsets)
