"""Files and hub data sets as texts. A text is the lines of a plain file, or of one record."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

from rpgcm.pretrain.corpus import mandoku
from rpgcm.pretrain.corpus.spec import HubDataset
from runkit.errors import UserError, first_line, import_extra
from runkit.text_files import MAX_LINE, BadInput, TextFile

FORMATS = ".txt, .json, .jsonl (or any of these as .gz) or .parquet"
_SUFFIX = re.compile(r"\.(?:(txt|json|jsonl|ndjson)(?:\.gz)?|(parquet))$", re.I)

Records = Iterator[tuple[str, Any]]  # where a record is, for error messages, and the record
Texts = Iterator[Iterable[str]]


def file_format(path: Path) -> str | None:
    match = _SUFFIX.search(path.name)
    return (match[1] or match[2]).lower() if match else None


def read_file(path: Path, fields: Sequence[str], nesting: str | None = None) -> Texts:
    match file_format(path):
        case "txt":
            yield _plain_text(path)
            return
        case "parquet":
            records = _parquet(path, fields)
        case _:
            records = TextFile(path).json(limit=None)
    for where, value in records:
        for record in _descend(where, value, nesting.split(".") if nesting else []):
            yield _record_lines(where, record, fields)


def read_hub(hub: HubDataset, fields: Sequence[str]) -> Iterator[Texts]:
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
                yield _record_lines(f"{where}, row {number}", row, fields)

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


def _plain_text(path: Path) -> Iterator[str]:
    rest = dropwhile(lambda line: not line.strip(), TextFile(path).lines(limit=None))
    first = next(rest, "")
    lines = chain([first], rest)
    return mandoku.paragraphs(lines, path) if mandoku.is_header(first) else lines


def _parquet(path: Path, fields: Sequence[str]) -> Records:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
            for field in fields:
                _require(str(path), field, file.schema_arrow.names)
            batches = file.iter_batches(batch_size=256, columns=list(fields), use_threads=False)
            for number, row in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1):
                yield f"{path}, row {number}", row
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise BadInput(f"{path}: broken Parquet file ({first_line(error)})") from error


def _descend(where: str, value: Any, keys: list[str]) -> Iterator[Any]:
    if not keys:
        yield value
        return
    if not isinstance(value, dict) or keys[0] not in value:
        raise BadInput(f"{where}: no key {keys[0]!r}: check the source's `records`")
    children = value[keys[0]]
    for child in children if isinstance(children, list) else [children]:
        yield from _descend(where, child, keys[1:])


def _record_lines(where: str, record: Any, fields: Sequence[str]) -> list[str]:
    if not isinstance(record, dict):
        return _value_lines(where, record)
    for field in fields:
        _require(where, field, record)
    return [line for field in fields for line in _value_lines(f"{where}, field {field!r}", record[field])]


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


def _require(where: str, field: str, names: Iterable[str]) -> None:
    if field not in names:
        found = ", ".join(map(repr, islice(names, 12))) or "none"
        raise BadInput(f"{where}: no field {field!r} (found {found}): set data.text_field, or the source's")
