"""Words with their places, whatever their accents and the punctuation between them, and quotations."""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import pairwise

from closeread.han import CJK

_WORD = re.compile(rf"[{CJK}]|[^\W\d_{CJK}]+|\d+")
_ELLIPSIS = re.compile(r"…+|\.(?: ?\.){2,}")
_INVISIBLE = dict.fromkeys([0xAD, 0x200B, 0x2060, 0xFEFF])


def visible(text: str) -> str:
    return unicodedata.normalize("NFC", text.translate(_INVISIBLE))


def unaccented(text: str) -> str:
    """Of the same length, so that places in it are places in `text`."""
    return text if text.isascii() else "".join(map(_base, text))


def find_words(text: str) -> list[re.Match[str]]:
    return list(_WORD.finditer(unaccented(text)))


@lru_cache(maxsize=2**15)
def words(text: str) -> tuple[str, ...]:
    return tuple(match[0].casefold() for match in find_words(visible(text)))


def pieces(quotation: str) -> list[str]:
    """What stands between its ellipses."""
    return [piece.strip() for piece in _ELLIPSIS.split(quotation) if words(piece)]


def mostly_in(piece: str, text: str) -> bool:
    """Whether the text has half of its pairs of words, as it does if it misquotes one or quotes in parts."""
    own, plain = words(piece), _index(text)[1]
    if len(own) == 1:
        return own[0] in plain
    pairs = set(pairwise(own))
    return 2 * len(pairs.intersection(pairwise(plain))) >= len(pairs)


def quote(quotation: str, text: str) -> str | None:
    """In the text's own spelling, if it has each piece between the ellipses. A line ends in a slash."""
    found, exact = _index(text)[0], []
    for places in _places(quotation, text):
        if not places:
            return None
        piece = text[found[places[0][0]].start() : found[places[0][-1]].end()]
        if piece.count('"') % 2 or piece.count("“") != piece.count("”"):  # it starts or ends inside a speech
            piece = re.sub('["“”]', "", piece)
        exact.append(" / ".join(" ".join(line.split()) for line in piece.split("\n") if line.strip()))
    return " … ".join(exact) or None


@lru_cache(maxsize=2**12)
def covered(quotation: str, text: str) -> frozenset[int]:
    """The numbers of the text's words that a quotation may stand for, at every place where it occurs."""
    return frozenset(number for places in _places(quotation, text) for place in places for number in place)


def _places(quotation: str, text: str) -> list[list[range]]:
    plain = _index(text)[1]
    return [
        [
            range(start, start + len(piece))
            for start, word in enumerate(plain)
            if word == piece[0] and plain[start : start + len(piece)] == piece
        ]
        for piece in map(words, pieces(quotation))
    ]


@lru_cache(maxsize=32)
def _index(text: str) -> tuple[list[re.Match[str]], tuple[str, ...]]:
    found = find_words(text)
    return found, tuple(match[0].casefold() for match in found)


@cache
def _base(character: str) -> str:
    first = unicodedata.normalize("NFKD", character)[0]
    return first if first.isascii() and first.isalnum() and character.isalnum() else character
