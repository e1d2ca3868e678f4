"""Writing a command's result as it is made. The file appears whole or not at all."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from runkit.errors import writing
from runkit.files.atomic import replacing

Rows = Iterable[Mapping[str, Any]]

# Not at the start alone: a spreadsheet that expects semicolons or tabs starts cells in the middle of ours.
_FORMULA = re.compile(r"""(?:\A|(?<=[;\t\r\n]))(?=[^\S\t\r\n]*(?:"+ *)?[=+\-@＝＋－＠])""")
_NUMBER = re.compile(r"[-+]?[0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]+)?|-")


@contextmanager
def output_file(file: Path) -> Iterator[Path]:
    """Yields the path to write, which takes the file's place if all goes well."""
    with writing(file, "name another output"):
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file.resolve()) as scratch:  # a link stays a link
            scratch.touch()
            yield scratch


def write_parts(file: Path, parts: Iterable[bytes]) -> None:
    with output_file(file) as scratch, scratch.open("wb") as stream:
        stream.writelines(parts)


def write_rows(file: Path, names: Sequence[str], rows: Rows) -> None:
    """In the format of the file's suffix, which is one of `WRITERS`."""
    lines = WRITERS[file.suffix.lower()](names, rows)
    write_parts(file, (line.encode(errors="backslashreplace") for line in lines))


def without_formulas(cell: str) -> str:
    """With an apostrophe before whatever a spreadsheet would run."""
    return cell if _NUMBER.fullmatch(cell) else _FORMULA.sub("'", cell)


def _json_lines(names: Sequence[str], rows: Rows) -> Iterator[str]:
    return (f"{_as_json(row)}\n" for row in rows)


def _table(separator: str, names: Sequence[str], rows: Rows) -> Iterator[str]:
    yield "\ufeff"  # by which Excel knows UTF-8
    for cells in chain([names], ([row.get(name) for name in names] for row in rows)):
        csv.writer(line := io.StringIO(), delimiter=separator).writerow(map(_cell, cells))
        yield line.getvalue()


def _cell(value: Any) -> str:
    if value is None:
        return ""
    return without_formulas(_as_json(value) if isinstance(value, list | dict) else str(value))


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)  # Parquet has dates and decimals


WRITERS: dict[str, Callable[[Sequence[str], Rows], Iterator[str]]] = {
    ".jsonl": _json_lines,
    ".csv": partial(_table, ","),
    ".tsv": partial(_table, "\t"),
}
