"""Annotated passages as HTML to read. It has no script and fetches nothing, and a book's text is escaped."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from html import escape
from itertools import pairwise
from pathlib import Path

from rpgcm.apply.annotations import AnnotatedPassage, Annotation

STYLE = Path(__file__).with_name("page.css")
# The kinds of CHisIEC, GLNER and EvaHan. Any other is drawn as "other".
_COLOURS = {
    "person": ("per", "person", "nr"),
    "place": ("loc", "place", "ns"),
    "office": ("ofi", "office"),
    "title": ("book", "noun_bookname"),
}
_SWITCHES = {
    "marks": '<b class="mark">。</b>added marks',
    "notes": '<small class="note">注</small> commentary',
    "entities": "".join(f'<span class="entity {name}">{name}</span> ' for name in _COLOURS),
    "variants": '<ruby class="variant">爲<rt>為</rt></ruby> variants',
    "loans": '<ruby class="loan">說<rt>悅</rt></ruby> loans',
    "words": "words",
}


def render_page(passages: Iterable[AnnotatedPassage], title: str) -> Iterator[str]:
    """A whole file, in parts."""
    yield '<!DOCTYPE html>\n<html lang="zh"><head><meta charset="utf-8">'
    yield '<meta name="viewport" content="width=device-width, initial-scale=1">'
    yield f'<title>{escape(title)}</title></head>\n<body style="margin: 0; background: #fcf9f1">'
    yield from _book(passages)
    yield "</body></html>\n"


def render(passages: Iterable[AnnotatedPassage]) -> str:
    """One element with its styles, to put inside another page."""
    return "".join(_book(passages))


def _book(passages: Iterable[AnnotatedPassage]) -> Iterator[str]:
    yield f'<div class="book" lang="zh"><style>{STYLE.read_text(encoding="utf-8")}</style><nav lang="en">'
    for name, label in _SWITCHES.items():
        state = "" if name == "words" else " checked"
        yield f'<label><input type="checkbox" class="show-{name}"{state}> {label}</label>'
    yield "</nav>\n"
    file, page = "", None
    for host, notes in _with_notes(passages):
        if host.file != file:
            file = host.file
            yield f'<h1 class="file">{escape(file)}</h1>\n'
        inserts: dict[int, str] = defaultdict(str)
        if host.page and host.page != page:
            inserts[0] += _page_label(host.page)
        for note in notes:
            inserts[note.anchor or 0] += f'<small class="note">{_inline(note, {})}</small>'
        for offset, name in host.pages:
            inserts[offset] += _page_label(name)
        page = host.pages[-1][1] if host.pages else host.page
        content = _inline(host, inserts)
        if host.kind == "commentary":
            content = f'<small class="note">{content}</small>'
        tag = "h2" if host.kind == "heading" else "p"
        yield f'<{tag} data-line="{host.line}">{content}</{tag}>\n'
    yield "</div>"


def _with_notes(
    passages: Iterable[AnnotatedPassage],
) -> Iterator[tuple[AnnotatedPassage, list[AnnotatedPassage]]]:
    host = None
    notes: list[AnnotatedPassage] = []
    for passage in passages:
        if host and passage.anchor is not None:
            notes.append(passage)
            continue
        if host:
            yield host, notes
        host, notes = passage, []
    if host:
        yield host, notes


def _page_label(name: str) -> str:
    """Kanripo's KR3a0002_WYG_002-1b is shown as 002-1b."""
    return f'<span class="page" title="{escape(name)}">{escape(name.rpartition("_")[2])}</span>'


def _inline(passage: AnnotatedPassage, inserts: dict[int, str]) -> str:
    """Layers may overlap, so the text is cut at every edge, and each piece says what it is part of."""
    layers = (passage.marks, passage.words, passage.entities, passage.variants, passage.loans)
    edges = {edge for layer in layers for found in layer for edge in (found.start, found.stop)}
    marks, words, entities, variants, loans = (
        {offset: found for found in layer for offset in range(found.start, found.stop)} for layer in layers
    )
    parts = [inserts.get(0, "")]
    for start, stop in pairwise(sorted({0, len(passage.text), *edges, *inserts})):
        piece = escape(passage.text[start:stop])
        classes, tips = [], []
        if word := words.get(start):
            classes += ["word", "last"] if word.stop == stop else ["word"]
            tips.append(_tip(word))
        if entity := entities.get(start):
            colour = next(
                (name for name, kinds in _COLOURS.items() if entity.label.lower() in kinds), "other"
            )
            classes += ["entity", colour, "end"] if entity.stop == stop else ["entity", colour]
            tips.append(_tip(entity))
        if loan := loans.get(start):
            piece = f'<ruby class="loan">{piece}<rt>{escape(loan.label)}</rt></ruby>'
            originals = ", ".join(f"{original} {share:.0%}" for original, share in loan.originals)
            tips.append(f"a loan ({loan.probability:.0%}) for {originals}")
        elif variant := variants.get(start):
            piece = f'<ruby class="variant">{piece}<rt>{escape(variant.label)}</rt></ruby>'
        if start in marks:
            piece = f'<b class="mark">{piece}</b>'
        if tips:
            piece = f'<span class="{" ".join(classes)}" title="{escape("; ".join(tips))}">{piece}</span>'
        parts += [piece, inserts.get(stop, "")]
    return "".join(parts)


def _tip(found: Annotation) -> str:
    return f"{found.text}: {found.label} {found.probability:.0%}, line {found.line}"
