"""A Chinese passage's sentences and phrases, and whether it is in the literary language."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

Unit = Literal["sentence", "phrase"]

_SENTENCE = re.compile(r"[^。！？!?\n]+[。！？!?]*[”’」』）)]*")
_PHRASE = re.compile(r"[^，；,;]+[，；,;]*[”’」』）)]*")
_BREAKS = (re.compile(r".*[。！？!?\n][”’」』）)]*", re.S), re.compile(r".*[，、；：,; ]", re.S))
_NARROWEST = 15  # characters in a line of wrapped text
_MODERN, _LITERARY = re.compile("[的了们这那吗呢吧很你]"), re.compile("[之曰也者其而矣乎焉哉]")


def sentences(passage: str) -> list[str]:
    """A line break ends one. EVERGREEN's stored models and evidence depend on just this split."""
    return [sentence.strip() for sentence in _SENTENCE.findall(passage) if sentence.strip()]


def phrases(passage: str) -> list[str]:
    """Its sentences, cut again at commas and semicolons."""
    parts = (phrase.strip() for sentence in sentences(passage) for phrase in _PHRASE.findall(sentence))
    return [part for part in parts if part]


def cut(text: str, size: int) -> Iterator[str]:
    """Parts of at most `size` that add up to `text`, ending at a sentence, or else a clause, if they can."""
    start = 0
    while len(text) - start > size:
        matches = (pattern.match(text, start, start + size) for pattern in _BREAKS)
        stop = next((match.end() for match in matches if match), start + size)
        yield text[start:stop]
        start = stop
    if text:
        yield text[start:]


def spans(passage: str, unit: Unit) -> list[tuple[int, int]]:
    """Where each sentence or phrase starts and ends. One that is wrapped over several lines stays whole."""
    joined, found, end = _unwrapped(passage), [], 0
    for part in sentences(joined) if unit == "sentence" else phrases(joined):
        start = joined.index(part, end)
        found.append((start, end := start + len(part)))
    return found


def parts(passage: str, unit: Unit) -> list[str]:
    return [passage[start:end] for start, end in spans(passage, unit)]


def _unwrapped(passage: str) -> str:
    """With a space for the break after each full line. In text with no stops, lines are all there is."""
    lines = passage.split("\n")
    if not re.search("[。！？]", passage):
        return passage
    full = max(0.8 * max(map(len, lines)), _NARROWEST)
    # An indented or empty line starts a paragraph.
    ends = [" " if len(line) >= full and after[:1].strip() else "\n" for line, after in pairwise(lines)]
    return "".join(line + end for line, end in zip(lines, [*ends, ""], strict=True))


def pieces(passage: str, size: int) -> list[str]:
    """The parts of `cut`, without the spaces around them."""
    return [part.strip() for part in cut(passage, size) if part.strip()]


def is_literary(passage: str) -> bool:
    """By its particles. Modern notes under a literary passage do not outweigh it."""
    return len(_LITERARY.findall(passage)) > len(_MODERN.findall(passage))
