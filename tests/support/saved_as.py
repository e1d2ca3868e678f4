"""The same data as Windows, a spreadsheet or a person would save it."""

import csv
import io
import json

import openpyxl


def table(rows, separator=",", quoting=csv.QUOTE_MINIMAL):
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting, lineterminator="\n").writerows(
        rows
    )
    return text.getvalue()


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def any_text(text):
    yield "windows", "\ufeff" + text.replace("\n", "\r\n")
    yield "old-mac", text.replace("\n", "\r")
    yield "blank-ends", f"\n{text}\n \n"
    yield "no-last-break", text.rstrip("\n")


def tables(header, rows):
    """Each variant's file name and text."""
    clean = [header, *rows]
    for name, text in any_text(table(clean)):
        yield f"{name}.csv", text
    yield "semicolons.csv", "sep=;\n" + table(clean, ";")
    yield "tabs.CSV", table(clean, "\t")
    yield "quoted.tsv", table(clean, "\t", csv.QUOTE_ALL)
    yield "title.csv", table([["My labels", ""], [], *clean])
    yield "capitals.csv", table([[f"{name.upper()} " for name in header], *rows])
    yield "blank-rows.csv", table([header, [""] * len(header), *rows[:1], [], *rows[1:]])
    yield "padded.csv", table([[*row, "", ""] for row in clean])
    yield "pandas.csv", table([["", *header], *([number, *row] for number, row in enumerate(rows))])
    yield "reordered.csv", table([row[::-1] for row in clean])
    yield "joined.csv", table([header, *rows[:1], header, *rows[1:]])
    yield "joined-boms.csv", "".join(f"\ufeff{table([header, *part])}" for part in (rows[:1], rows[1:]))
    yield "comma-in-header.csv", table([["Who, if anyone?", *header], *(["x", *row] for row in rows)])
    yield from objects([dict(zip(header, row, strict=True)) for row in rows])


def objects(records):
    for name, text in any_text(lines(records)):
        yield f"{name}.jsonl", text
    yield "lines.json", lines(records).replace("\n", "\n\n")
    yield "escaped.json", json.dumps(records)
    yield "indented.JSON", "\ufeff" + json.dumps(records, ensure_ascii=False, indent=2).replace("\n", "\r\n")
    yield "capitals.jsonl", lines({key.upper(): value for key, value in r.items()} for r in records)


def write(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text.encode())
    return folder / name


def workbook(path, merged=(), **sheets):
    """`merged` are ranges of the last sheet, such as A2:A3."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.save(path)
    return path
