"""Raw lines to clean documents. No character is normalised or converted to another script."""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from rpgcm.hanzi.strokes import HAN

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
_BREAKS = (re.compile(r".*[。！？!?][”’」』）]*", re.S), re.compile(r".*[，、；：,; ]", re.S))

Place = tuple[int, int]  # a line of a text, and a piece of that line


def clean_line(line: str) -> str:
    """Drop markup and invisible characters, and leave one space for each inner run of whitespace."""
    line = _ENTITY.sub(lambda match: html.unescape(match[0]), _TAG.sub("", line))
    return " ".join(_INVISIBLE.sub("", line).split())


def cut(text: str, size: int) -> Iterator[str]:
    """Pieces of at most `size` that add up to `text`, ending at a sentence, or else a clause, if they can."""
    start = 0
    while len(text) - start > size:
        matches = (pattern.match(text, start, start + size) for pattern in _BREAKS)
        stop = next((match.end() for match in matches if match), start + size)
        yield text[start:stop]
        start = stop
    if text:
        yield text[start:]


def documents(lines: Iterable[str], size: int, start: Place = (0, 0)) -> Iterator[tuple[Place, str]]:
    """Clean one text's lines and join them into documents of at most `size` characters.

    Each comes with the place where it begins. Starting from that place gives it, and those after it, again.
    """
    document = ""
    for place, piece in _pieces(lines, size, *start):
        spaced = document and not (_UNSPACED.match(document[-1]) or _UNSPACED.match(piece))
        addition = f" {piece}" if spaced else piece
        if len(document) + len(addition) > size:
            yield start, document
            start, document = place, piece
        else:
            document += addition
    if document:
        yield start, document


def _pieces(lines: Iterable[str], size: int, first_line: int, skip: int) -> Iterator[tuple[Place, str]]:
    for line_number, line in islice(enumerate(lines), first_line, None):
        for number, piece in enumerate(cut(clean_line(line), size)):
            if number >= skip and (piece := piece.strip()):
                yield (line_number, number), piece
        skip = 0
