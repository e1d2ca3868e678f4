"""Rows of CSV, TSV, JSON and JSON Lines files, each of which knows its line."""

import csv
import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from runkit.errors import UserError
from runkit.text_files import MAX_LINE, TextFile, is_too_deep

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
SUFFIXES = (*JSON_SUFFIXES, ".csv", ".tsv", ".txt", ".zip")
_HEADER_WITHIN = 20  # lines
_LONGEST_HEADER = 2**16  # characters
_SEPARATORS = "\t,;|"
_SURROGATE = re.compile("[\ud800-\udfff]")

Names = str | tuple[str, ...]  # a field's name, or the names that it may go by


def plain(value: object) -> str:
    """A name or label as it is compared: whatever its case, width and spacing, and with 1.0 as 1."""
    text = " ".join(unicodedata.normalize("NFKC", str(value)).casefold().split())
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


_name = lru_cache(maxsize=1024)(plain)  # every row has the same few


class Record:
    """A row or a JSON object. `place` is where it stands, such as "dev.csv, line 3"."""

    def __init__(self, place: str, fields: Any) -> None:
        self.place = place
        if not isinstance(fields, Mapping):
            raise self.error(f"expected an object with named fields, found {_excerpt(fields)}")
        self.fields = {_name(name): value for name, value in fields.items()}

    def error(self, cause: str) -> UserError:
        return UserError(f"{self.place}: {cause}")

    def check_version(self, newest: int) -> None:
        """A record with no format_version is of the first."""
        if not re.fullmatch("[0-9]{1,6}", version := plain(self.get("format_version") or 1)):
            raise self.error(f"format_version must be a whole number, not {_excerpt(version)}")
        if int(version) > newest:
            raise self.error(f"format version {version} needs a newer release of rpgcm")

    def mapping(self, names: Names) -> dict[str, str]:
        """An optional object of texts. In a table's cell, it is written as JSON."""
        value, what = self.get(names) or {}, _aliases(names)[0]
        if not isinstance(fields := _decoded(value), dict):
            raise self.error(f"{what} must be a JSON object, not {_excerpt(value)}")
        return {self.as_text(key, what): self.as_text(text, f"{what}.{key}") for key, text in fields.items()}

    def get(self, names: Names) -> Any:
        """None for a field that is absent or blank."""
        values = (self.fields.get(name) for name in _aliases(names))
        return next((v for v in values if v is not None and (not isinstance(v, str) or v.strip())), None)

    def value(self, names: Names) -> Any:
        if (value := self.get(names)) is not None:
            return value
        if present := [name for name in _aliases(names) if name in self.fields]:
            raise self.error(f"{present[0]} is empty")
        raise self.error(f"no field {' or '.join(_aliases(names))} (found {_excerpt(list(self.fields))})")

    def text(self, names: Names, *, optional: bool = False, strip: bool = True) -> str:
        if optional and self.get(names) is None:
            return ""
        text = self.as_text(self.value(names), _aliases(names)[0])
        return text.strip() if strip else text

    def as_text(self, value: Any, what: str) -> str:
        if not isinstance(value, str | int | float):
            raise self.error(f"{what} must be text, not {_excerpt(value)}")
        if _SURROGATE.search(text := str(value)):
            raise self.error(f"{what} holds half of a character (an unpaired \\u escape)")
        return text

    def list(self, names: Names) -> list[Any]:
        """In a table's cell, a list is written as JSON."""
        value = self.value(names)
        if not isinstance(items := _decoded(value), list):
            raise self.error(f"{_aliases(names)[0]} must be a JSON list, not {_excerpt(value)}")
        return items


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
        if path.suffix.lower() in suffixes
        and not (path.name.startswith((".", "~$")) or path.stem.lower() == "readme" or path.is_dir())
    )


def matching_files(folder: Path, patterns: Sequence[str]) -> list[Path]:
    """The files of the first pattern that has any, in any letter case and any of the formats."""
    files = data_files(folder)
    for pattern in map(str.lower, patterns):
        found = [f for f in files if any(fnmatchcase(name.lower(), pattern) for name in (f.stem, f.name))]
        if len({file.stem.lower() for file in found}) < len(found):
            names = ", ".join(file.name for file in found)
            raise UserError(f"{folder}: {names} may be copies: keep one, or name the file itself")
        if found:
            return found
    return []


def json_lines(rows: Iterable[Mapping[str, Any]]) -> str:
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows)


def read_text(path: Path) -> str:
    """With every line ending as a line feed."""
    return TextFile(path).text()


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line's place and text, blank ones too."""
    for number, line in enumerate(TextFile(path).lines(), 1):
        yield f"{path}, line {number}", line


def read_json(path: Path) -> Iterator[tuple[str, Any]]:
    """The place and value of each item of a JSON list, or of each line of JSON Lines."""
    return TextFile(path).json()


def is_json(path: Path) -> bool:
    return TextFile(path).suffix in JSON_SUFFIXES


def read_records(
    path: Path, needed: Sequence[Names], order: Sequence[str] = (), password: bytes | None = None
) -> Iterator[Record]:
    """The objects of a JSON file, or the rows of a table.

    Args:
        needed: Columns by which a table's header, and so its separator, is known.
        order: The columns of a table that has no header.
        password: Of a .zip.
    """
    file = TextFile(path, password)
    if (suffix := file.suffix) in JSON_SUFFIXES:
        return (Record(place, value) for place, value in file.json())
    if suffix in (".xlsx", ".xls", ".ods", ".et", ".numbers"):
        raise UserError(f"{path}: is a workbook: save the sheet as CSV in UTF-8")
    return _read_table(path, file.lines(), needed, order)


def _read_table(
    path: Path, lines: Iterator[str], needed: Sequence[Names], order: Sequence[str]
) -> Iterator[Record]:
    csv.field_size_limit(MAX_LINE)
    top = list(islice(lines, _HEADER_WITHIN))
    start, separator, header = _find_header(path, top, needed, order)
    # Only where the header is typed so: a text's leading space counts in the offsets of its spans.
    spaced = start > 0 and f"{separator} " in re.sub('"[^"]*"', '""', top[start - 1])
    width = max(index for index, name in enumerate(header, 1) if name)
    may_be_title = start == 0
    for number, cells in _rows(path, chain(top[start:], lines), start, separator, spaced):
        filled = max((index for index, cell in enumerate(cells, 1) if cell.strip()), default=0)
        if not filled or _repeats(cells, header):
            continue  # blank, or the header again where files were joined
        if may_be_title and filled == 1 < width:
            raise UserError(
                f"{path}, line {number}: one cell is filled, as in a title, and no header follows: "
                f"remove the title, or put a header under it ({', '.join(header)})"
            )
        may_be_title = False
        if len(cells) < width or filled > width:
            hint = "a tab or line break in a cell needs CSV" if separator == "\t" else "are quotes missing?"
            raise UserError(
                f"{path}, line {number}: {len(cells) if len(cells) < width else filled} cell(s), "
                f"but there are {width} columns ({', '.join(header[:width])}): {hint}"
            )
        yield Record(f"{path}, line {number}", dict(zip(header[:width], cells, strict=False)))


def _repeats(cells: Sequence[str], header: Sequence[str]) -> bool:
    """A long cell is ruled out by its length, since `plain` would take most of the reading time."""
    return len(cells) == len(header) and all(
        len(cell.strip()) <= 2 * len(name) and plain(cell) == name
        for cell, name in zip(cells, header, strict=True)
    )


def _find_header(
    path: Path, top: list[str], needed: Sequence[Names], order: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The index of the line after the header, the separator, and the columns' names."""
    for index, line in enumerate(top):
        for separator in _SEPARATORS if len(line) <= _LONGEST_HEADER else ():
            header = list(map(plain, next(csv.reader([line], delimiter=separator, skipinitialspace=True))))
            if all(set(_aliases(names)) & set(header) for names in needed):
                if twice := [name for name, count in Counter(header).items() if name and count > 1]:
                    raise UserError(f"{path}, line {index + 1}: two columns are named {twice[0]}")
                return index + 1, separator, header
    if order:
        # A tab is never part of the text, and the others often are.
        counts = {separator: sum(separator in line for line in top) for separator in _SEPARATORS}
        return 0, "\t" if counts["\t"] else max(counts, key=counts.__getitem__), list(map(plain, order))
    number, first = next(((n, line) for n, line in enumerate(top, 1) if line.strip()), (1, ""))
    wanted = ", ".join(" or ".join(_aliases(names)) for names in needed)
    raise UserError(f"{path}, line {number}: expected a header with {wanted}, found {_excerpt(first)}")


def _rows(
    path: Path, lines: Iterable[str], start: int, separator: str, spaced: bool
) -> Iterator[tuple[int, list[str]]]:
    if separator == "\t":
        # Benchmarks quote nothing, so a text may open with a stray quote. Spreadsheets quote whole cells.
        for number, line in enumerate(lines, start + 1):
            yield number, [_unquoted(cell) for cell in line.split("\t")]
        return
    ended = (f"{line}\n" for line in lines)
    reader = csv.reader(ended, delimiter=separator, skipinitialspace=spaced, strict=True)
    number = start + 1
    try:
        for cells in reader:
            yield number, cells
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise UserError(f"{path}, line {number}: a quote is unclosed or not doubled ({error})") from error


def _unquoted(cell: str) -> str:
    whole = len(cell) > 1 and cell[0] == cell[-1] == '"' and '"' not in cell[1:-1].replace('""', "")
    return cell[1:-1].replace('""', '"') if whole else cell


def _aliases(names: Names) -> Sequence[str]:
    return [_name(name) for name in ((names,) if isinstance(names, str) else names)]


def _excerpt(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 80 else f"{text[:77]}..."
