"""The main text of a file in Mandoku markup, the format of the Kanseki Repository."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from runkit.text_files import MAX_LINE, BadInput

_HEADER = re.compile(r"\s*#(?>.*?-\*-).*mode:\s*mandoku|\s*#\+(?:TITLE|PROPERTY):", re.I)
_LAYOUT = re.compile(r"<(?:pb|md):[^<>]*>|¶")
_COMMENTARY = re.compile(r"\([^()]*\)")
_PARAGRAPH_NUMBER = re.compile(r"[A-Z]?(?<!\d)\d++(?:\.\d+)+|^[A-Z]\d+|^[A-Z]?\d*(?=《)")
_UNENCODED = re.compile(r"&[A-Z][\w-]{0,30}\d\w{0,30};", re.ASCII)


def is_header(line: str) -> bool:
    return bool(_HEADER.match(line))


def paragraphs(lines: Iterable[str], path: Path) -> Iterator[str]:
    """Join the edition's lines, which end mid-sentence, up to each blank line or heading."""
    paragraph: list[str] = []
    size = 0
    for line in map(str.strip, lines):
        if not line or line.startswith("*"):
            yield _main_text(paragraph)
            paragraph, size = [], 0
        elif not line.startswith("#"):
            if (size := size + len(line)) > MAX_LINE:
                raise BadInput(f"{path}: a paragraph of over {MAX_LINE:,} characters: add blank lines")
            paragraph.append(_PARAGRAPH_NUMBER.sub("", _LAYOUT.sub("", line).strip()))
    yield _main_text(paragraph)


def _main_text(paragraph: list[str]) -> str:
    text = _COMMENTARY.sub("", "".join(paragraph)).replace("|", " ")  # "|" divides the cells of tables
    return _UNENCODED.sub("〓", text)  # the printer's mark for a missing character
