"""Punctuation as labels: each mark belongs to the character before it."""

import unicodedata

from rpgcm.hanzi.strokes import is_han
from runkit.predictions import Span

MARKS = "。？！，、；："
_NARROW = dict(zip(".?!,;:．｡､", "。？！，；：。。、", strict=True))


def is_written(character: str) -> bool:
    """Whether an unpunctuated edition would have it. It has no quotes, brackets or spaces either."""
    category = unicodedata.category(character)
    return category[0] not in "PZ" and category not in ("Cc", "Cf")


def takes_a_mark(character: str) -> bool:
    """Editions set their rarest characters in the private-use area, or as a box. PDFs give radicals."""
    is_radical = "\u2e80" <= character <= "\u2fdf"
    return is_han(character) or is_radical or character in "〓□々" or unicodedata.category(character) == "Co"


def take_marks(text: str) -> tuple[str, list[int], tuple[Span, ...]]:
    """The written characters, where each stood in `text`, and the first mark after each that has one."""
    places: list[int] = []
    marks: dict[int, str] = {}
    for place, character in enumerate(text):
        if is_written(character):
            places.append(place)
        elif places:
            # After Latin letters and digits, as in 3.14, a narrow one need not end a clause.
            mark = _NARROW.get(character, character) if takes_a_mark(text[places[-1]]) else character
            if mark in MARKS:
                marks.setdefault(len(places) - 1, mark)
    return (
        "".join(text[place] for place in places),
        places,
        tuple((i, i + 1, mark) for i, mark in marks.items()),
    )
