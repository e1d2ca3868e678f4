"""Punctuation as labels: each mark belongs to the character before it."""

import unicodedata

from rpgcm.hanzi.strokes import is_han
from runkit.predictions import Span

MARKS = "。？！，、；："
_NARROW = dict(zip(".?!,;:．｡､", "。？！，；：。。、", strict=True))


def is_written(character: str) -> bool:
    """Whether an unpunctuated edition would have it. It has no quotes, brackets or spaces either."""
    return unicodedata.category(character)[0] not in "PZC" and not character.isspace()


def take_marks(text: str) -> tuple[str, list[int], tuple[Span, ...]]:
    """The written characters, where each stood in `text`, and the first mark after each that has one."""
    places: list[int] = []
    marks: dict[int, str] = {}
    for place, character in enumerate(text):
        if is_written(character):
            places.append(place)
        elif places:
            # After Latin letters and digits, as in 3.14, a narrow one need not end a clause.
            mark = _NARROW.get(character, character) if is_han(text[places[-1]]) else character
            if mark in MARKS:
                marks.setdefault(len(places) - 1, mark)
    return (
        "".join(text[place] for place in places),
        places,
        tuple((i, i + 1, mark) for i, mark in marks.items()),
    )
