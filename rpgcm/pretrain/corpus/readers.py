"""Files and hub data sets as texts. A text is the lines of a plain file, or of one record."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from rpgcm.books import Block, read_book
from rpgcm.books.characters import as_read
from rpgcm.books.markup import SNIFFED, is_mandoku
from rpgcm.pretrain.corpus.cleaning import Dropped
from rpgcm.pretrain.corpus.spec import HubDataset
from runkit.errors import UserError, first_line, import_extra
from runkit.files.names import plain
from runkit.files.parquet import read_parquet
from runkit.files.records import read_records
from runkit.files.tables import NoHeader
from runkit.files.text_files import MAX_LINE, BadInput, TextFile
from runkit.files.workbooks import WORKBOOK_SUFFIXES

FORMATS = ".txt, .json, .jsonl, .csv, .tsv (or any of these as .gz), .parquet or a workbook"
_TABLES = (".csv", ".tsv", *WORKBOOK_SUFFIXES)
_PACKABLE = re.compile(r"(\.(?:txt|json|jsonl|ndjson|csv|tsv))(?:\.gz)?$", re.I)
_MOST_FIELDS = 100  # that are named as unused

Texts = Iterator[Iterable[str | Dropped]]


class Reading(NamedTuple):
    """How a source's files are read."""

    fields: Sequence[str]
    nesting: str | None
    encoding: str
    commentary: bool


@dataclass
class Unused:
    """What the sources hold besides their texts."""

    files: Counter[str] = field(default_factory=Counter)  # of other formats, by suffix
    fields: set[str] = field(default_factory=set)
    tables: set[str] = field(default_factory=set)  # that have no column of text

    def add_fields(self, names: Iterable[str], used: Sequence[str]) -> None:
        if len(self.fields) < _MOST_FIELDS:
            self.fields.update(name for name in names if name not in used)


def file_format(path: Path) -> str | None:
    if match := _PACKABLE.search(path.name):
        return match[1].lower()
    is_read = path.suffix.lower() in (".parquet", *WORKBOOK_SUFFIXES) and not path.name.startswith("~$")
    return path.suffix.lower() if is_read else None


def read_file(path: Path, reading: Reading, unused: Unused, is_alone: bool) -> Texts:
    """A table with no column of text is an error if it `is_alone`. In a folder it may be a catalogue."""
    file, suffix = TextFile(path, reading.encoding), file_format(path)
    if suffix == ".txt" and not file.is_json():
        yield from _book(file, reading.commentary)
    elif suffix in _TABLES:
        try:
            yield from _table(path, reading, unused)
        except NoHeader as error:
            if is_alone:
                raise BadInput(f"{error}: set data.text_field, or the source's") from error
            unused.tables.add(str(path))
    else:
        for where, value in read_parquet(path) if suffix == ".parquet" else file.json(limit=None):
            for record in _descend(
                where, value, reading.nesting.split(".") if reading.nesting else [], unused
            ):
                yield _record_lines(where, record, reading.fields, unused)


def read_hub(hub: HubDataset, fields: Sequence[str], unused: Unused) -> Iterator[Texts]:
    """The texts of each of the data set's files. A file is not fetched until its texts are asked for."""
    datasets = import_extra("datasets", "hub")
    with _hub_errors(hub):
        rows = datasets.load_dataset(
            hub.name, hub.config, split=hub.split, revision=hub.revision, streaming=True
        )

    def texts(index: int) -> Texts:
        where = f"{hub.name}, file {index + 1}" if rows.num_shards > 1 else hub.name
        with _hub_errors(hub):
            for number, row in enumerate(rows.shard(rows.num_shards, index), 1):
                yield _record_lines(f"{where}, row {number}", row, fields, unused)

    yield from map(texts, range(rows.num_shards))


@contextmanager
def _hub_errors(hub: HubDataset) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # the library, its HTTP client and each file format have errors of their own
        raise UserError(
            f"{hub.name}: the data set could not be read ({first_line(error)}). "
            "Prepare the corpus where there is a network, or set the source's `path` to a local copy."
        ) from error


def _book(file: TextFile, commentary: bool) -> Texts:
    """A Mandoku file gives its main text, and then each note as a text of its own."""
    if not is_mandoku(islice(file.lines(limit=None), SNIFFED)):
        yield file.lines(limit=None)
        return

    def blocks() -> Iterator[Block]:
        return read_book(file.lines(limit=None, exact=True), file.path)

    yield (line for block in blocks() for line in _main_text(block, commentary))
    if commentary and any("(" in line or ")" in line for line in file.lines(limit=None)):
        yield from ([as_read(p.text)] for block in blocks() for p in block.passages if p.kind == "commentary")


def _main_text(block: Block, commentary: bool) -> Iterator[str | Dropped]:
    markup = len(block.source) - block.source.count("\n") - block.source.count("\r")
    for passage in block.passages:
        text = as_read(passage.text)
        markup -= len(text)
        if passage.kind == "text":
            yield text
        elif passage.kind == "heading":
            yield Dropped("headings", len(text))
        elif not commentary:
            yield Dropped("commentary", len(text))
    if markup:
        yield Dropped("markup", markup)


def _table(path: Path, reading: Reading, unused: Unused) -> Texts:
    fields = list(map(plain, reading.fields))
    for row in read_records(path, fields, encoding=reading.encoding):
        yield _record_lines(row.place, row.fields, fields, unused)


def _descend(where: str, value: Any, keys: list[str], unused: Unused) -> Iterator[Any]:
    if not keys:
        yield value
        return
    if not isinstance(value, dict) or keys[0] not in value:
        raise BadInput(f"{where}: no key {keys[0]!r}: check the source's `records`")
    unused.add_fields(value, keys[:1])
    children = value[keys[0]]
    for child in children if isinstance(children, list) else [children]:
        yield from _descend(where, child, keys[1:], unused)


def _record_lines(where: str, record: Any, fields: Sequence[str], unused: Unused) -> list[str]:
    if not isinstance(record, dict):
        return _value_lines(where, record)
    for name in fields:
        _require(where, name, record)
    unused.add_fields(record, fields)
    return [line for name in fields for line in _value_lines(f"{where}, field {name!r}", record[name])]


def _value_lines(where: str, value: Any) -> list[str]:
    if value is None:
        return []
    if isinstance(value, str):
        lines = value.splitlines()
        if len(value) > MAX_LINE and max(map(len, lines)) > MAX_LINE:
            raise BadInput(f"{where}: a line of over {MAX_LINE:,} characters: break it up")
        return lines
    if isinstance(value, list):
        return [line for item in value for line in _value_lines(where, item)]
    raise BadInput(f"{where}: expected a string or a list of strings, found {type(value).__name__}")


def _require(where: str, name: str, names: Iterable[str]) -> None:
    if name not in names:
        found = ", ".join(map(repr, islice(names, 12))) or "none"
        raise BadInput(f"{where}: no field {name!r} (found {found}): set data.text_field, or the source's")
