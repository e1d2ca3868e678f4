"""Papers that are text already: Markdown, and the content list that MinerU writes."""

import re
from collections.abc import Iterator
from pathlib import Path

from hrtune.builder.blocks import Block, without_markup
from runkit.files.accounting import Account
from runkit.files.names import plain
from runkit.files.records import Record, read_json, read_text
from runkit.files.text_files import UTF8

_MARGINS = ("header", "footer", "page_number", "aside_text")
_BODIES = ("text", "list", "equation", "code")
# Where a block keeps its words: a text, or a list of them. Before MinerU 2, image was img.
_FIELDS = re.compile(r"text|content|list_items|(?:table|code)_body|\w+_(?:caption|footnote)")
_NOTE = re.compile(r"\s*(?:\[\^\w+\]:|[①-⑳]|!\[)")
_OPENING = re.compile(r"^[ \t]*(?:#{1,6} |(?:> ?)+)", re.MULTILINE)


def read_markdown(path: Path, encoding: str = UTF8) -> Iterator[Block]:
    for paragraph in re.split(r"\n\s*\n|\n(?=#|\[\^\w+\]:|[①-⑳])", read_text(path, encoding)):
        text = without_markup(_OPENING.sub("", paragraph))
        is_margin = re.fullmatch(r"\W*\d{1,4}\W*", text)
        yield Block("margin" if is_margin else "note" if _NOTE.match(paragraph) else "body", text)


def read_content_list(path: Path) -> Iterator[Block]:
    for record in Account(path).rows(Record(place, value) for place, value in read_json(path)):
        if "type" not in record.fields:
            raise record.error("not a block of MinerU's content_list.json, which has a type")
        kind = plain(record.text("type"))
        for name in filter(_FIELDS.fullmatch, record.fields):
            words = record.get(name) or []
            for item in words if isinstance(words, list) else [words]:
                text = without_markup(record.as_text(item, name))
                yield Block("margin" if kind in _MARGINS else "body" if kind in _BODIES else "note", text)
