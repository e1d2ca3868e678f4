"""Raw lines to clean documents. No character is normalised or converted to another script."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from closeread.passages import cut
from rpgcm.hanzi.strokes import HAN
from runkit.files.accounting import is_garbled

# Han, and the symbols and punctuation that are set without spaces beside it.
_UNSPACED = re.compile(f"{HAN.pattern}|[\u2014\u2018-\u201d\u2026\u2e80-\u33ff\ufe10-\ufe6f\uff00-\uffef]")
_INVISIBLE = re.compile(
    "\x1b\\[[0-9;]*m|"  # a terminal's colour code
    "[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u034f\u061c\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\ud800-\udfff\ufe00-\ufe0f\ufeff\ufff9-\ufffc\ufffe\uffff\U000e0000-\U000e0fff]"
)
# An attribute needs its "=", so that a title in angle brackets (<Analects 論語>) is left alone.
_TAG = re.compile(
    r"""<!--[^<>]*-->|</?[A-Za-z][A-Za-z0-9:]*(?:\s+[\w:-]+=(?:"[^"<]*"|'[^'<]*'|[^\s<>"']+))*\s*/?>"""
)
_ENTITY = re.compile(r"&(?:[A-Za-z]{2,8}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});")
_CODE = re.compile(r"<(script|style)\b[^<>]*>", re.I)
_LONGEST_CODE = 1 << 22  # characters; a tag that stays open for longer was only mentioned

Place = tuple[int, int]  # a line of a text, and a piece of that line


class Dropped(NamedTuple):
    """Stands among a text's lines for characters that were left out there."""

    reason: str
    characters: int


class Document(NamedTuple):
    place: Place  # starting from here gives it, and those after it, again
    text: str  # empty if nothing is left of a text
    dropped: Counter[str]  # the characters that were left out of it, by reason


def clean_line(line: str) -> tuple[str, int]:
    """Without markup and invisible characters, which are counted, and with one space for each inner run."""
    bare = _INVISIBLE.sub("", _ENTITY.sub(lambda match: html.unescape(match[0]), _TAG.sub("", line)))
    return " ".join(bare.split()), len(line) - len(bare)


def documents(lines: Iterable[str | Dropped], size: int, start: Place = (0, 0)) -> Iterator[Document]:
    """Clean one text's lines and join them into documents of at most `size` characters."""
    document, dropped = "", Counter[str]()
    for place, piece in _pieces(lines, size, *start):
        if isinstance(piece, Dropped):
            dropped[piece.reason] += piece.characters
            continue
        spaced = document and not (_UNSPACED.match(document[-1]) or _UNSPACED.match(piece))
        addition = f" {piece}" if spaced else piece
        if len(document) + len(addition) > size:
            yield Document(start, document, dropped)
            start, document, dropped = place, piece, Counter()
        else:
            document += addition
    if document or dropped:
        yield Document(start, document, dropped)


def _pieces(
    lines: Iterable[str | Dropped], size: int, first_line: int, skip: int
) -> Iterator[tuple[Place, str | Dropped]]:
    for line_number, line in islice(enumerate(_without_code(lines)), first_line, None):
        if isinstance(line, Dropped):
            yield (line_number, 0), line
        elif is_garbled(line):
            yield (line_number, 0), Dropped("garbled", len(line))
        else:
            clean, removed = clean_line(line)
            for number, piece in enumerate(cut(clean, size)):
                if number >= skip and (piece := piece.strip()):
                    yield (line_number, number), piece
            if removed:
                yield (line_number, 0), Dropped("markup", removed)
        skip = 0


def _without_code(lines: Iterable[str | Dropped]) -> Iterator[str | Dropped]:
    """Less the <script> and <style> elements, which may take many lines. One that never ends stays."""
    held: list[str] = []  # of an element that is still open
    size, closer = 0, None
    for line in lines:
        if isinstance(line, Dropped) or (closer is None and "<" not in line):
            yield line
            continue
        at = 0
        while at < len(line):
            if closer is None:
                opener = _CODE.search(line, at)
                yield line[at : opener.start() if opener else None]
                if opener is None:
                    break
                closer, at = re.compile(rf"</{opener[1]}\s*>", re.I), opener.start()
            end = closer.search(line, at)
            held.append(line[at : end.end() if end else None])
            size, at = size + len(held[-1]), at + len(held[-1])
            if end or size > _LONGEST_CODE:
                yield from [Dropped("scripts", size)] if end else held
                held, size, closer = [], 0, None
    yield from held
