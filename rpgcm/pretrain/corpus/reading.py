"""The sources as groups of clean documents, from any place where an earlier reading stopped."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from rpgcm.hanzi.strokes import HAN
from rpgcm.pretrain.corpus import cleaning
from rpgcm.pretrain.corpus.readers import Texts, Unused
from rpgcm.pretrain.corpus.sources import open_source
from rpgcm.pretrain.corpus.spec import CorpusSpec
from runkit.files.text_files import BadInput

BATCH_CHARACTERS = 1 << 17


class Cursor(NamedTuple):
    source: int = 0
    characters: int = 0  # taken from that source so far
    place: Sequence[int] = ()  # the file, text, line and piece at which its last document read begins


@dataclass
class Group:
    """About `BATCH_CHARACTERS` of one source."""

    source: int
    documents: list[str] = field(default_factory=list)
    no_han: Counter[str] = field(default_factory=Counter)  # the documents and characters left out
    removed: Counter[str] = field(default_factory=Counter)  # the characters that cleaning took, by reason
    end: Cursor = field(default_factory=Cursor)


def read_groups(spec: CorpusSpec, start: Cursor, unused: Unused) -> Iterator[Group]:
    """The groups after `start`. What is not read is added to `unused`."""
    sources = spec.active_sources
    opened = [open_source(spec, source, unused) for source in sources.values()]
    for index, (name, source) in islice(enumerate(sources.items()), start.source, None):
        _, total, last = start if index == start.source else Cursor()
        group, size = Group(index), 0
        for place, document, dropped in _documents_after(last, opened[index], spec.max_document_characters):
            size += len(document)
            group.removed.update(dropped)
            if HAN.search(document):
                group.documents.append(document)
                total += len(document)
            elif document:
                group.no_han.update(documents=1, characters=len(document))
            if source.max_characters and total >= source.max_characters:
                break
            if size >= BATCH_CHARACTERS:
                group.end = Cursor(index, total, place)
                yield group
                group, size = Group(index), 0
        if not total:
            raise BadInput(
                f"{source.path or f'data.sources.{name}'}: holds no Chinese text{_hint(group, unused)}"
            )
        group.end = Cursor(index + 1)
        yield group


def _hint(group: Group, unused: Unused) -> str:
    if group.removed["garbled"]:
        return " but what is garbled (U+FFFD): convert the original again, from its own encoding"
    return ", and its tables lack the text's column: set data.text_field" if unused.tables else ""


def _documents_after(
    last: Sequence[int], files: Iterable[Texts], size: int
) -> Iterator[tuple[tuple[int, ...], str, Counter[str]]]:
    """Earlier files are not opened, and the earlier part of a file is read but not cleaned."""

    def documents(
        file: int, text: int, line: int, piece: int
    ) -> Iterator[tuple[tuple[int, ...], str, Counter[str]]]:
        for file_number, texts in islice(enumerate(files), file, None):
            for text_number, lines in islice(enumerate(texts), text, None):
                for start, document, dropped in cleaning.documents(lines, size, (line, piece)):
                    yield (file_number, text_number, *start), document, dropped
                line = piece = 0
            text = 0

    return islice(documents(*last), 1, None) if last else documents(0, 0, 0, 0)
