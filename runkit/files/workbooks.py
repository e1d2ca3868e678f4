"""The sheets of a workbook, with each cell as text."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum

from runkit.errors import UserError, first_line
from runkit.files.text_files import MAX_BYTES, BadInput

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAX_CELLS = 20_000_000  # of one sheet, from A1 to its last filled row and column


def read_sheets(path: Path) -> Iterator[tuple[str, list[list[str]]]]:
    """Each sheet's name and rows, from A1 on. A cell that is merged downwards counts in each of its rows."""
    has_merges = path.suffix.lower() != ".ods"  # the library does not read those of OpenDocument
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            for about in book.sheets_metadata:
                if about.typ == SheetTypeEnum.WorkSheet:
                    sheet = book.get_sheet_by_name(about.name, load_merged_cells=has_merges)
                    yield about.name, _rows(path, sheet, has_merges)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise BadInput(
            f"{path}: cannot be read as a workbook ({first_line(error)}): save it again as .xlsx or CSV"
        ) from error
    except OSError as error:
        raise UserError(f"{path}: cannot be read ({error.strerror or error})") from error


def _check_size(path: Path) -> None:
    size = path.stat().st_size
    if path.suffix.lower() != ".xls":
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > MAX_BYTES:
        raise BadInput(f"{path}: holds over {MAX_BYTES:,} bytes, which is the limit")


def _rows(path: Path, sheet: CalamineSheet, has_merges: bool) -> list[list[str]]:
    last_row, last_column = sheet.end or (0, 0)
    if (last_row + 1) * (last_column + 1) > MAX_CELLS:
        raise BadInput(
            f"{path}, sheet {sheet.name}: reaches row {last_row + 1:,} and column {last_column + 1:,}, "
            f"and the limit is {MAX_CELLS:,} cells"
        )
    rows = [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows


def _text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    if isinstance(cell, float):
        return f"{cell:.15g}"  # as a spreadsheet shows it: 1, not 1.0
    return str(cell).replace("\r\n", "\n")
