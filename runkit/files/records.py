"""Rows of tables and objects of JSON files, each of which knows its place."""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from runkit.errors import UserError
from runkit.files.names import Names, aliases, excerpt, field_name, plain
from runkit.files.parquet import read_parquet
from runkit.files.tables import read_table, read_workbook
from runkit.files.text_files import JSON_SUFFIXES, UTF8, TextFile, is_too_deep
from runkit.files.workbooks import WORKBOOK_SUFFIXES

SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES, ".parquet", ".zip")
_SURROGATE = re.compile("[\ud800-\udfff]")


class Record:
    """A row or a JSON object. `place` is where it stands, such as "dev.csv, line 3"."""

    def __init__(self, place: str, fields: Any) -> None:
        self.place = place
        if not isinstance(fields, Mapping):
            raise self.error(f"expected an object with named fields, found {excerpt(fields)}")
        self.given = fields  # with the names as the user spelt them
        self.fields = {field_name(name): value for name, value in fields.items()}
        if len(self.fields) < len(fields):
            raise self.error(f"two fields differ only in case or spacing (found {excerpt(list(fields))})")
        self._used: set[str] = set()
        self._parts: list[Record] = []

    def part(self, place: str, fields: Any) -> "Record":
        """An object inside this one, whose unused fields count as this one's."""
        self._parts.append(part := Record(place, fields))
        return part

    def unused(self) -> Iterator[tuple[str, str, Any]]:
        """The place, name and value of each filled field that nothing has read."""
        for name, value in self.fields.items():
            if name not in self._used and _is_filled(value) and value not in ([], {}, "[]"):
                yield self.place, name, value
        for part in self._parts:
            yield from part.unused()

    def error(self, cause: str) -> UserError:
        return UserError(f"{self.place}: {cause}")

    def check_version(self, newest: int) -> None:
        """A record with no format_version is of the first."""
        if not re.fullmatch("[0-9]{1,6}", version := plain(self.get("format_version") or 1)):
            raise self.error(f"format_version must be a whole number, not {excerpt(version)}")
        if int(version) > newest:
            raise self.error(f"format version {version} needs a newer release of rpgcm")

    def mapping(self, names: Names) -> dict[str, str]:
        """An optional object of texts. In a table's cell, it is written as JSON."""
        value, what = self.get(names) or {}, aliases(names)[0]
        if not isinstance(fields := _decoded(value), dict):
            raise self.error(f"{what} must be a JSON object, not {excerpt(value)}")
        return {self.as_text(key, what): self.as_text(text, f"{what}.{key}") for key, text in fields.items()}

    def get(self, names: Names) -> Any:
        """The first of these fields that is filled, or None. Those that have its value count as used."""
        filled = [name for name in aliases(names) if _is_filled(self.fields.get(name))]
        if not filled:
            return None
        value = self.fields[filled[0]]
        self._used.update(name for name in filled if self.fields[name] == value)
        return value

    def value(self, names: Names) -> Any:
        if (value := self.get(names)) is not None:
            return value
        if present := [name for name in aliases(names) if name in self.fields]:
            raise self.error(f"{present[0]} is empty")
        raise self.error(f"no field {' or '.join(aliases(names))} (found {excerpt(list(self.fields))})")

    def text(self, names: Names, *, optional: bool = False, strip: bool = True) -> str:
        if optional and self.get(names) is None:
            return ""
        text = self.as_text(self.value(names), aliases(names)[0])
        return text.strip() if strip else text

    def as_text(self, value: Any, what: str) -> str:
        if not isinstance(value, str | int | float):
            raise self.error(f"{what} must be text, not {excerpt(value)}")
        if _SURROGATE.search(text := str(value)):
            raise self.error(f"{what} holds half of a character (an unpaired \\u escape)")
        return text

    def list(self, names: Names) -> list[Any]:
        """In a table's cell, a list is written as JSON."""
        value = self.value(names)
        if not isinstance(items := _decoded(value), list):
            raise self.error(f"{aliases(names)[0]} must be a JSON list, not {excerpt(value)}")
        return items


def _is_filled(value: Any) -> bool:
    if isinstance(value, float):
        return not math.isnan(value)
    return bool(value.strip()) if isinstance(value, str) else value is not None


def _decoded(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    try:
        return None if is_too_deep(value := json.loads(value)) else value
    except (ValueError, RecursionError):
        return None


def data_files(folder: Path, suffixes: Sequence[str] = SUFFIXES) -> list[Path]:
    """In order, without folders, READMEs, hidden files and Office's lock files."""
    return sorted(
        path
        for path in folder.iterdir()
        if _unpacked(path).suffix.lower() in suffixes
        and not (path.name.startswith((".", "~$")) or path.stem.lower() == "readme" or path.is_dir())
    )


def stem(path: Path) -> str:
    """`train` for train.csv and for train.jsonl.gz."""
    return _unpacked(path).stem


def _unpacked(path: Path) -> Path:
    return Path(path.stem) if path.suffix.lower() == ".gz" else path


def matching_files(folder: Path, patterns: Sequence[str]) -> list[Path]:
    """The files of the first pattern that has any, in any letter case and any of the formats."""
    files = data_files(folder)
    for pattern in map(str.lower, patterns):
        found = [file for file in files if any(fnmatchcase(name.lower(), pattern) for name in _names(file))]
        if len({stem(file).lower() for file in found}) < len(found):
            names = ", ".join(file.name for file in found)
            raise UserError(f"{folder}: {names} may be copies: keep one, or name the file itself")
        if found:
            return found
    return []


def _names(file: Path) -> tuple[str, ...]:
    """The hub's train-00000-of-00002.parquet also goes by `train`."""
    return file.name, stem(file), re.sub(r"-\d{5}-of-\d{5}.*", "", stem(file))


def json_lines(rows: Iterable[Mapping[str, Any]]) -> str:
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows)


def read_text(path: Path, encoding: str = UTF8) -> str:
    """With every line ending as a line feed."""
    return TextFile(path, encoding).text()


def read_lines(path: Path, encoding: str = UTF8) -> Iterator[tuple[str, str]]:
    """Each line's place and text, blank ones too."""
    for number, line in enumerate(TextFile(path, encoding).lines(), 1):
        yield f"{path}, line {number}", line


def read_json(path: Path, encoding: str = UTF8) -> Iterator[tuple[str, Any]]:
    """The place and value of each item of a JSON list, or of each line of JSON Lines."""
    return TextFile(path, encoding).json()


def read_records(
    path: Path,
    needed: Sequence[Names],
    order: Sequence[str] = (),
    password: bytes | None = None,
    encoding: str = UTF8,
) -> Iterator[Record]:
    """The objects of a JSON file, or the rows of a table, workbook or Parquet file.

    Args:
        needed: Columns by which a table's header, and so its separator, is known.
        order: The columns of a table that has no header.
        password: Of a .zip.
        encoding: Of a text file.
    """
    file = TextFile(path, encoding, password)
    rows: Iterator[tuple[str, Any]]
    if (suffix := path.suffix.lower()) in WORKBOOK_SUFFIXES:
        rows = read_workbook(path, needed, order)
    elif suffix == ".parquet":
        rows = read_parquet(path)
    elif suffix in (".et", ".numbers"):
        raise UserError(f"{path}: is a kind of workbook that is not read: save it as .xlsx")
    elif file.is_json():
        rows = file.json()
    else:
        rows = read_table(file, needed, order)
    return (Record(place, fields) for place, fields in rows)
