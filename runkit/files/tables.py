"""The rows under a header, in a CSV or TSV file or in a workbook."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from runkit.errors import UserError
from runkit.files.names import Names, aliases, excerpt, plain, visible
from runkit.files.text_files import MAX_LINE, TextFile
from runkit.files.workbooks import read_sheets

log = logging.getLogger(__name__)

_HEADER_WITHIN = 20  # lines
_LONGEST_HEADER = 2**16  # characters
_SEPARATORS = "\t,;|"

Rows = Iterator[tuple[str, dict[str, str]]]  # each row's place, and its cells by their columns' names


class NoHeader(UserError):
    """The table does not have the columns that are needed."""


def read_table(file: TextFile, needed: Sequence[Names], order: Sequence[str]) -> Rows:
    csv.field_size_limit(MAX_LINE)
    lines = file.lines()
    top = list(islice(lines, _HEADER_WITHIN))
    start, separator, header = _find_header(file.path, top, needed, order)
    # Only where the header is typed so: a text's leading space counts in the offsets of its spans.
    spaced = start > 0 and f"{separator} " in re.sub('"[^"]*"', '""', top[start - 1])
    rows = _split(file.path, chain(top[start:], lines), start, separator, spaced)
    hint = (
        "a tab or line break in a cell needs CSV"
        if separator == "\t"
        else f"a cell with {separator} needs quotes"
    )
    _name_titles(file.path, top[: max(start - 1, 0)])
    yield from _named(f"{file.path}, line", rows, start, header, hint)


def read_workbook(path: Path, needed: Sequence[Names], order: Sequence[str]) -> Rows:
    """The one sheet that has the header, or else the only sheet."""
    sheets = {name: rows for name, rows in read_sheets(path) if any(map(any, rows))}
    if not sheets:
        raise UserError(f"{path}: every sheet is empty")
    starts = {name: start for name, rows in sheets.items() if (start := _rows_to_header(rows, needed))}
    name, *rivals = starts or sheets
    rows, start = sheets[name], starts.get(name, 0)
    if not (start or order):
        number, first = next((n, row) for n, row in enumerate(rows, 1) if any(row))
        raise _no_header(f"{path}, sheet {name}, row {number}", needed, ", ".join(filter(None, first)))
    if rivals:
        raise UserError(
            f"{path}: the sheets {', '.join([name, *rivals])} each hold a table, and one may be a copy "
            "or a test set: save each that you want as a file of its own"
        )
    if others := [other for other in sheets if other != name]:
        log.info("%s: unused sheets: %s", path, ", ".join(others))
    _name_titles(path, [" ".join(row) for row in rows[: max(start - 1, 0)]])
    header = rows[start - 1] if start else order
    numbered = enumerate(rows[start:], start + 1)
    yield from _named(f"{path}, sheet {name}, row", numbered, start, header, "name each column in the header")


def _name_titles(path: Path, lines: Iterable[str]) -> None:
    if titles := [title for line in lines if (title := line.strip(f" {_SEPARATORS}"))]:
        log.info("%s: unused, since it is above the header: %s", path, excerpt(" / ".join(titles)))


def _named(
    where: str, rows: Iterable[tuple[int, list[str]]], start: int, columns: Sequence[str], hint: str
) -> Rows:
    """`start` is the number of the header's row, or 0 if the table has none."""
    header = list(map(plain, columns))
    if twice := [name for name, count in Counter(header).items() if name and count > 1]:
        raise UserError(f"{where} {start}: two columns are named {twice[0]}")
    width = max(index for index, name in enumerate(header, 1) if name)
    names = [visible(name) or f"column {index}" for index, name in enumerate(columns[:width], 1)]
    may_be_title = start == 0
    for number, cells in rows:
        filled = max((index for index, cell in enumerate(cells, 1) if cell.strip()), default=0)
        if not filled or _repeats(cells, header):
            continue  # blank, or the header again where files were joined
        if may_be_title and filled == 1 < width:
            raise UserError(
                f"{where} {number}: one cell is filled, as in a title, and no header follows: "
                f"remove the title, or put a header under it ({', '.join(header)})"
            )
        may_be_title = False
        if len(cells) < width or filled > width:
            advice = hint if start else f"other columns need a header, and {hint}"
            raise UserError(
                f"{where} {number}: {len(cells) if len(cells) < width else filled} cell(s), "
                f"but there are {width} columns ({', '.join(header[:width])}), in {excerpt(cells)}: {advice}"
            )
        yield f"{where} {number}", dict(zip(names, cells, strict=False))


def _repeats(cells: Sequence[str], header: Sequence[str]) -> bool:
    """A long cell is ruled out by its length, since `plain` would take most of the reading time."""
    return len(cells) == len(header) and all(
        len(cell.strip()) <= 2 * len(name) and plain(cell) == name
        for cell, name in zip(cells, header, strict=True)
    )


def _is_header(cells: Iterable[str], needed: Sequence[Names]) -> bool:
    names = set(map(plain, cells)) - {""}
    return bool(names) and all(names.intersection(aliases(column)) for column in needed)


def _rows_to_header(rows: Sequence[list[str]], needed: Sequence[Names]) -> int:
    """The header's row number, or 0."""
    return next((n for n, row in enumerate(rows[:_HEADER_WITHIN], 1) if _is_header(row, needed)), 0)


def _find_header(
    path: Path, top: list[str], needed: Sequence[Names], order: Sequence[str]
) -> tuple[int, str, Sequence[str]]:
    """The header's line number or 0, the separator, and the columns' names."""
    for number, line in enumerate(top, 1):
        if len(line) > _LONGEST_HEADER:
            continue
        splits = {s: next(csv.reader([line], delimiter=s, skipinitialspace=True)) for s in _SEPARATORS}
        for separator in sorted(splits, key=lambda s: -len(splits[s])):
            if _is_header(splits[separator], needed):
                return number, separator, splits[separator]
    if order:
        # A tab is never part of the text, and the others often are.
        counts = {separator: sum(separator in line for line in top) for separator in _SEPARATORS}
        return 0, "\t" if counts["\t"] else max(counts, key=counts.__getitem__), order
    number, first = next(((n, line) for n, line in enumerate(top, 1) if line.strip()), (1, ""))
    raise _no_header(f"{path}, line {number}", needed, first)


def _no_header(place: str, needed: Sequence[Names], found: str) -> NoHeader:
    wanted = ", ".join(" or ".join(aliases(names)) for names in needed)
    return NoHeader(f"{place}: expected a header with {wanted}, found {excerpt(found)}")


def _split(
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
