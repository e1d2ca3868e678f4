"""A paper's text, as each reader gives it."""

import html
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from closeread.han import HAN_AND_RADICALS

_WIDE = f"[{HAN_AND_RADICALS}\u2014\u2018-\u201d\u2026\u3000-\u303f\uff00-\uffef]"
_GAP = re.compile(rf"(?<={_WIDE}) (?={_WIDE})")
_ENDED = re.compile(r"[。！？：.!?:][”’）)」』\s]*(?:\[\^?\w+\]|[①-⑳])*$")
_RAISED = re.compile(r"<sup>\W{0,2}(\d{1,3})\W{0,2}</sup>|\$ ?\^ ?\{[ \[]*(\d{1,3})[ \]]*\} ?\$")
_CIRCLED = re.compile(r"\$[ ^{]*\\textcircled[ {]*(\d{1,2})[ }]*\$")
_MARKUP = re.compile(
    r"!\[[^\]\n]{0,200}\]\([^)!\n]*\)|</?(?:sup|sub|u|b|i|em|strong|span)\b[^<>]*>|(?<!\\)\*"
)
_LINK = re.compile(r"\[([^\[\]\n]+)\]\((?:https?://|#)[^)\[\n]*\)")
_BREAK = re.compile(r"</?(?:p|br|div|img|details|summary)\b[^<>]*>")
_TAG = re.compile(r"</?(?:html|body|table|thead|tbody|tr|td|th)\b[^<>]*>")
_NO_ENTITY = re.compile(r"&(?=#[0-9]{10})")  # `html.unescape` fails on thousands of digits


@dataclass(frozen=True)
class Block:
    """`margin` is a running head or a page number, and `note` a footnote or a caption."""

    kind: Literal["body", "note", "margin"]
    text: str


def tidy(text: str) -> str:
    """On one line, with no space inside Chinese."""
    return _GAP.sub("", " ".join(text.split()))


def without_markup(text: str) -> str:
    """Markdown or HTML as a reader sees it. A footnote's mark becomes [1], or stays [^1]."""
    text = _RAISED.sub(lambda mark: f"[{mark[mark.lastindex or 0]}]", _CIRCLED.sub(r"[\1]", text))
    text = _TAG.sub(" | ", _LINK.sub(r"\1", _MARKUP.sub("", _BREAK.sub(" ", text))))
    text = re.sub(r"\|(?:\s*\|)+", "|", re.sub(r"\\([*_#$~`\[\]])", r"\1", text))
    return tidy(html.unescape(_NO_ENTITY.sub("&amp;", text)))


def _goes_on(text: str) -> bool:
    return not _ENDED.search(text[-40:]) or text.rfind("“") > text.rfind("”")


def notes_between_paragraphs(blocks: Iterable[Block]) -> list[Block]:
    """A paragraph that the foot of a page interrupts is made whole, and that page's notes follow it."""
    ordered: list[Block] = []
    last, is_interrupted = -1, False  # the place of the last paragraph
    for block in (block for block in blocks if block.text):
        if block.kind != "body":
            ordered.append(block)
        elif is_interrupted and last >= 0 and _goes_on(ordered[last].text):
            text = ordered[last].text  # which is tidy: doing all of it again would take quadratic time
            ordered[last] = Block("body", text[:-1] + tidy(f"{text[-1]} {block.text}"))
        else:
            last = len(ordered)
            ordered.append(block)
        is_interrupted = block.kind != "body"
    return ordered
