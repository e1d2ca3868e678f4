"""Which lines make one paragraph. A line that fills the page's width goes on in the next."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from rpgcm.books.markup import MANDOKU_NOTE, Line

# What the end of a line means: judged from the lines' widths, nothing, or the end of a paragraph.
Lines = Literal["auto", "wrapped", "paragraphs"]

_JUDGED_TOGETHER = 400  # lines
_NARROWEST = 10  # characters; shorter lines of one length are verse
_DEEP_INDENT = 3  # more than a paragraph's first line differs from its others
_LONGEST_TITLE = 24
_CLAUSE_END = re.compile(r"[。？！，、；：.?!][”’」』）)]*$")
_NUMBER = "[〇一二三四五六七八九十廿卅百千0-9]+"
# 荀子卷第一, 勸學篇第一, 卷三 史部, 第五回 and its couplet, 《學而》
_TITLE = re.compile(
    rf"\w*(?:[卷巻]之?|第){_NUMBER}[上中下]?|(?:[卷巻][之第]?{_NUMBER}|第{_NUMBER}[回章卷巻篇節节])\w*"
    r"|《[^《》]*》|[欽钦]定四[庫库]全[書书]\w{0,6}"
)

_ROLES = "撰註注著編輯"
_BYLINE = re.compile(rf"\u3000\u3000\w[\w\u3000]{{1,10}}[{_ROLES}]$")  # 荀子卷一　　　唐　楊倞　註
_PREFACE = re.compile(r"\w{0,6}(?:[序跋]|目[録錄])")  # 荀子注序
_MARK = re.compile("[。？！，、；：]")


class Layout(NamedTuple):
    mandoku: bool
    lines: Lines
    full: range | None  # the widths of a line that fills the page, if the lines are set to one width

    def continues(self, line: Line, following: Line) -> bool:
        """Whether two lines of text are of one paragraph."""
        if self.lines == "paragraphs":
            return False
        if self.mandoku:
            if self.lines == "wrapped" or self.full is None:  # punctuated editions give each clause a line
                return True
            if abs(following.indent - line.indent) >= _DEEP_INDENT or _BYLINE.search(line.text):
                return False
            is_last = following.width < self.full.start
            return line.width >= 0.8 * self.full.start and not (is_last and _is_named(following.text))
        if following.indent > line.indent:
            return False
        if self.lines == "wrapped" or line.width in (self.full or ()):
            return True
        # A line is cut a little short where the next would otherwise start with a mark.
        is_nearly_full = self.full is not None and 0 < self.full.start - line.width <= 2
        return is_nearly_full and bool(_CLAUSE_END.match(following.text[1:2])) and line.text[-1].isalpha()

    def is_title(self, text: str, indent: int) -> bool:
        """Of a paragraph without its notes. A woodblock indents its titles and its authors' names."""
        if _is_named(text):
            return True
        if not self.mandoku or self.full is None or _CLAUSE_END.search(text):
            return False
        is_short = len(text) < 0.8 * self.full.start - 1
        is_byline = indent >= _DEEP_INDENT and len(text) < self.full.stop and text.endswith(tuple(_ROLES))
        return (indent > 0 and is_short) or is_byline or bool(_PREFACE.fullmatch(text))


def with_layouts(lines: Iterable[Line], mandoku: bool, meaning: Lines) -> Iterator[tuple[Line, Layout]]:
    """A file may join several books, so each stretch is judged afresh, with the one before it."""
    lines, earlier = iter(lines), list[Line]()
    while stretch := list(islice(lines, _JUDGED_TOGETHER)):
        sample = [line for line in [*earlier, *stretch][-_JUDGED_TOGETHER:] if line.kind == "text"]
        earlier = stretch
        # Marks that were added after the lines were cut, as `rpgcm-punctuate` adds them, take no room.
        if not mandoku and _evenness(bare := list(map(_unmarked, sample))) > _evenness(sample):
            sample, stretch = bare, list(map(_unmarked, stretch))
        layout = Layout(mandoku, meaning, _full_widths(sample))
        for line in stretch:
            yield line, layout


def _unmarked(line: Line) -> Line:
    return line._replace(width=line.width - len(_MARK.findall(line.text)))


def _evenness(lines: Sequence[Line]) -> int:
    """How many have the commonest width."""
    return max(Counter(line.width for line in lines if line.width >= _NARROWEST).values(), default=0)


def _full_widths(lines: Sequence[Line]) -> range | None:
    counts = Counter(line.width for line in lines if line.width >= _NARROWEST)
    repeated = [width for width, count in counts.items() if count > 1]
    if not repeated:
        return None
    usual = max(repeated, key=lambda width: (counts[width] * width, width))
    # Lines that were cut by hand differ by a few characters.
    slack, often = usual // 5, max(3, counts[usual] / 3)
    least = min((width for width in range(usual - slack, usual) if counts[width] >= often), default=usual)
    widths = range(least, usual + slack + 1)
    full = [line for line in lines if line.width in widths]
    holds_most = 2 * sum(line.width for line in full) >= sum(line.width for line in lines)
    ends_anywhere = 2 * sum(bool(_CLAUSE_END.search(line.text[-8:])) for line in full) < len(full)
    # Among many short paragraphs, a limit still shows: several lines reach it, and none passes it.
    is_limit = usual == max(counts) and counts[usual] >= 3 * max(1, counts[usual - 1], counts[usual - 2])
    return widths if (holds_most or is_limit) and ends_anywhere else None


def _is_named(text: str) -> bool:
    if len(text) > 2 * _LONGEST_TITLE:
        return False
    words = "".join(MANDOKU_NOTE.sub("", text).split())
    return len(words) <= _LONGEST_TITLE and bool(_TITLE.fullmatch(words) or _BYLINE.search(text))
