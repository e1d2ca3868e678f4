"""One written character can take several code points: a glyph code, a list of its parts, or a selector."""

import re
from collections.abc import Iterator, Sequence

MISSING = "〓"  # the printer's sign for a character that the font lacks

# &KR0628; or &#x2A6A5;
_GLYPH_CODE = r"&(?:[A-Z][A-Za-z0-9_-]{0,30}[0-9][A-Za-z0-9_]{0,30}|#[0-9]{1,7}|#[xX][0-9A-Fa-f]{1,6});"
# [木*公] or [糸*(口/月)], as CBETA and Kanripo spell out a character's parts
COMPOSITION = r"\[(?=[^\[\]\s]{0,30}[*/@+?-])\(*[^\x00-\x7f][^\[\]\s，。]{2,40}\]"
# Variation selectors, tone marks and other combining marks
_ATTACHED = "[\u0300-\u036f\u20d0-\u20ff\u302a-\u302f\u3099\u309a\ufe00-\ufe0f\U000e0100-\U000e01ef]"
# How many parts follow each ideographic description character, as in ⿰木公
_PARTS = dict.fromkeys("⿰⿱⿴⿵⿶⿷⿸⿹⿺⿻\u2ffc\u2ffd\u31ef", 2) | {"⿲": 3, "⿳": 3}
_PARTS |= dict.fromkeys("\u2ffe\u2fff\u303e", 1)

_PART = re.compile(f"(?:(?P<unencoded>{_GLYPH_CODE}|{COMPOSITION})|.){_ATTACHED}*", re.S)
_MAY_BE_COMPOUND = re.compile(f"[&\\[{''.join(_PARTS)}]|{_ATTACHED}")
_MAX_PARTS = 64  # of one description


def as_read(text: str) -> str:
    """With one code point for each character."""
    if not _MAY_BE_COMPOUND.search(text):
        return text
    return "".join(character for _, character in _compound_characters(text))


def edges(text: str) -> Sequence[int]:
    """Character i of `as_read(text)` is `text[edges[i]:edges[i + 1]]`."""
    if not _MAY_BE_COMPOUND.search(text):
        return range(len(text) + 1)
    return [0, *(stop for stop, _ in _compound_characters(text))]


def _compound_characters(text: str) -> Iterator[tuple[int, str]]:
    """Where each character stops, and what it is read as."""
    start = 0
    while part := _PART.match(text, start):
        stop, character = part.end(), text[start]
        if part["unencoded"]:
            character = _decoded(part["unencoded"])
        elif character in _PARTS and (end := _description_end(text, start)):
            stop, character = end, MISSING
        yield stop, character
        start = stop


def _decoded(code: str) -> str:
    if not code.startswith("&#"):
        return MISSING
    point = int(code[3:-1], 16) if code[2] in "xX" else int(code[2:-1])
    return chr(point) if point < 0x110000 and not 0xD800 <= point < 0xE000 else MISSING


def _description_end(text: str, position: int) -> int | None:
    """None if parts are missing."""
    wanted = 1
    for _ in range(_MAX_PARTS):
        if not (part := _PART.match(text, position)):
            return None
        wanted += _PARTS.get(text[position], 0) - 1
        position = part.end()
        if not wanted:
            return position
    return None
