"""Finding a model's quotation in the paper, so that a source is always the paper's own text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from itertools import pairwise

from closeread.letters import letters, simplified
from hrtune.builder.blocks import tidy
from hrtune.builder.papers import Paper

MIN_LETTERS = 4  # of a quotation, and of each piece between its ellipses
MAX_OMITTED = 500  # letters that one ellipsis may stand for

_ELLIPSIS = re.compile(r"[…⋯]+|(?:[.．·。] ?){3,}|[（(]中?略[)）]")
_MARK = re.compile(r"[①-⒇㉑-㉟⁰¹²³⁴-⁹]|[\[［〔] ?\d{1,3} ?[\]］〕]|\[\^[\w-]{1,40}\]")
_NUMBER = re.compile(r"\d+(?:[.．]\d+|,\d{3})*[%％‰]?")
_NO_WORK = re.compile(r"\W*(?:同[上前注]|[前上][揭引]|(?:无|不详|未详|未注明|本文|作者)\W*$)")
_WORK_PART = re.compile(r"《[^《》]*》|[^《》，,；;：:（）()]+")
# An attribution's own words around a name, as in 孔光语, 据班固 and 杨复恭致守亮书.
_LEAD = re.compile("^(?:转?引自?|出自|参?见|载于?|据)")
_TAIL = re.compile(
    "(?:[之所的上等]*[语言论曰云说话疏奏诏书信对议辞词策问答谏表令敕注引载记述评撰著文赞序])+$"
)
_BETWEEN = re.compile(r"[与致对谓答谏劾引论]|\W+")
_CLOSERS = {"“": "”", "‘": "’", "《": "》", "（": "）", "「": "」", "『": "』"}

Span = tuple[int, int]  # in the paper's letters


@dataclass(frozen=True)
class Quote:
    spans: tuple[Span, ...]  # more than one where something is left out
    work: str = ""  # that it comes from

    def overlaps(self, other: "Quote") -> bool:
        return any(a < d and c < b for a, b in self.spans for c, d in other.spans)


def similarity(one: str, other: str) -> float:
    """The paper's measure, from 0 to 1."""
    return SequenceMatcher(None, one, other, autojunk=False).ratio()


def coverage(claim: str, texts: Sequence[str]) -> float:
    """The share of a claim's pairs of neighbouring letters that are in the texts."""
    own, whole = _letters(claim), " ".join(map(_letters, texts))
    return sum(one + other in whole for one, other in pairwise(own)) / max(len(own) - 1, 1)


def is_scrappy(quotation: str) -> bool:
    """Whether a piece of it is so short that it could be found anywhere."""
    return any(len(piece) < MIN_LETTERS for piece in _pieces(quotation))


class Finder:
    """Compares letters alone, so line breaks, punctuation, footnote marks and 简 or 繁 make no difference."""

    def __init__(self, paper: Paper) -> None:
        self._text = _MARK.sub("", f"{paper.text('body')}\n{paper.text('note')}")
        self._places = [place for place, character in enumerate(self._text) if _letter(character)]
        self._letters = _letters(self._text)
        self._numbers = set(_numbers(self._text))

    def find(self, quotation: str) -> Quote | None:
        quotation = _MARK.sub("", quotation)
        pieces = _pieces(quotation)
        for reading in (["".join(pieces)], pieces):  # the ellipses may be the paper's own
            if reading and min(map(len, reading)) >= MIN_LETTERS:
                for spans in self._matches(reading):
                    # Digits are skipped like marks, so those that the model gives are looked for now.
                    following = iter(_numbers(self.text(Quote(spans))))
                    if all(number in following for number in _numbers(quotation)):
                        return Quote(spans)
        return None

    def attribution(self, work: str) -> str:
        """As much of an attribution, such as 司马迁语，《史记·平准书》卷30, as the paper bears out."""
        if _NO_WORK.match(work):
            return ""
        parts, kept = _WORK_PART.findall(work), []
        for part in parts:
            if not part.startswith("《"):
                kept.append(part if self._names(part) else "")
            elif titles := [title for title in re.split("[·•・]", part[1:-1]) if self._has(title)]:
                kept.append(part if self._has(*re.split("[·•・]", part)) else f"《{'·'.join(titles)}》")
        return work if kept == parts else "，".join(part for part in kept if _letters(part))

    def source(self, quote: Quote) -> str:
        """As a question shows it."""
        return f"{self.text(quote)}\n——{quote.work}" if quote.work else self.text(quote)

    def text(self, quote: Quote) -> str:
        *earlier, last = (self._passage(span) for span in quote.spans)
        return "……".join([*(piece.rstrip("。") for piece in earlier), last])

    def _has(self, *names: str) -> bool:
        return all(_letters(n) in self._letters and self._numbers.issuperset(_numbers(n)) for n in names)

    def _names(self, part: str) -> bool:
        """Whether the paper has each name and number in it, whatever it calls the kind of statement."""
        if self._has(*re.split(r"\W+", part)):
            return True
        names = [_TAIL.sub("", name) for name in _BETWEEN.split(_LEAD.sub("", simplified(part).strip()))]
        return self._has(*names) and all(len(name) != 1 for name in names)  # any paper has one character

    def _matches(self, pieces: Sequence[str]) -> Iterator[tuple[Span, ...]]:
        start = -1
        while (start := self._letters.find(pieces[0], start + 1)) >= 0:
            spans = [(start, start + len(pieces[0]))]
            for piece in pieces[1:]:
                end = spans[-1][1]
                if (at := self._letters.find(piece, end, end + MAX_OMITTED + len(piece))) < 0:
                    break
                spans.append((at, at + len(piece)))
            else:
                yield _joined(spans)

    def _passage(self, span: Span) -> str:
        """With the numbers, brackets and full stop that stand at its ends."""
        start, end = self._places[span[0]], self._places[span[1] - 1] + 1
        for number in _NUMBER.finditer(self._text, max(start - 40, 0), start):
            if number.end() == start:
                start = number.start()
        while start and (closer := _CLOSERS.get(opener := self._text[start - 1])):
            if self._text.count(closer, start, end) <= self._text.count(opener, start, end):
                break
            start -= 1
        while following := self._text[end : end + 1]:
            inside = self._text[start:end]
            closes = any(following == c and inside.count(o) > inside.count(c) for o, c in _CLOSERS.items())
            if inside[-1] not in "。！？”’" and (count := _NUMBER.match(self._text, end)):
                end = count.end()
            elif closes or following in "。！？":
                end += 1
            else:
                break
        return tidy(self._text[start:end])


def merge(finder: Finder, cited: Sequence[Sequence[Quote]], limit: float) -> tuple[list[str], list[int]]:
    """The distinct sources, and the index among them of each quotation of each viewpoint.

    The paper keeps the longer of two similar quotations. Here one source keeps the words of both, since a
    chain may rest on either, and two that a viewpoint sets side by side stay two.
    """
    quotes = [quote for own in cited for quote in own]
    owners = [owner for owner, own in enumerate(cited) for _ in own]
    texts = [_letters(finder.text(quote)) for quote in quotes]  # or punctuation would make short ones alike
    groups: list[list[int]] = []
    for index, quote in enumerate(quotes):
        same = [group for group in groups if any(quote.overlaps(quotes[n]) for n in group)]
        alike = (
            same
            or [
                group
                for group in groups
                if all(
                    owners[n] != owners[index] and similarity(texts[index], texts[n]) >= limit for n in group
                )
            ][:1]
        )
        groups = [*(g for g in groups if g not in alike), [*(n for g in alike for n in g), index]]
    sources = []
    for group in groups:
        passages: list[Quote] = []
        for quote in (quotes[n] for n in group):
            parts = [*(passage for passage in passages if passage.overlaps(quote)), quote]
            work = max((passage.work for passage in parts), key=len)
            whole = Quote(_joined([span for passage in parts for span in passage.spans]), work)
            passages = [*(passage for passage in passages if passage not in parts), whole]
        sources.append("\n".join(dict.fromkeys(map(finder.source, passages))))
    numbers = {index: number for number, group in enumerate(groups) for index in group}
    return sources, [numbers[index] for index in range(len(quotes))]


def _pieces(quotation: str) -> list[str]:
    return [piece for part in _ELLIPSIS.split(quotation) if (piece := _letters(part))]


def _joined(spans: Sequence[Span]) -> tuple[Span, ...]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    return tuple(joined)


@cache
def _letter(character: str) -> str:
    """One character or none, which keeps the letters in step with the text."""
    return letters(unicodedata.normalize("NFKC", character)).casefold()[:1]


def _letters(text: str) -> str:
    return "".join(map(_letter, text))


def _numbers(text: str) -> list[str]:
    return re.findall(r"\d+", unicodedata.normalize("NFKC", text))
