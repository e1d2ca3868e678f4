"""Index books, then find passages by wording or meaning, whatever variant or script they are written in."""

import argparse
import logging
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from rpgcm_cli.book_files import add_book_arguments, check_outputs, counted, open_books, print_bytes, start
from rpgcm_cli.console import one_line_errors
from runkit.errors import UserError
from runkit.files.records import json_lines
from runkit.progress import progress

if TYPE_CHECKING:
    from rpgcm.apply.search import Match

log = logging.getLogger("rpgcm_cli.search")


@one_line_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = parser.add_subparsers(required=True, metavar="{index,find}")
    index = jobs.add_parser("index", help="make an index of books")
    add_book_arguments(index)
    index.add_argument("-o", "--output", type=Path, required=True, help="the index, which is one file")
    index.add_argument("--encoder", metavar="MODEL", help="a folder or hub id, to search by meaning too")
    index.set_defaults(job=_index)
    find = jobs.add_parser("find", help="print exact matches, and then the nearest passages")
    find.add_argument("index", type=Path)
    find.add_argument("query")
    find.add_argument("-n", "--count", type=int, default=10, help="the most to print (default: 10)")
    find.add_argument(
        "--by",
        choices=["auto", "exact", "wording", "meaning"],
        default="auto",
        help="auto is meaning if the index has an encoder, and else wording",
    )
    find.add_argument("--encoder", metavar="MODEL", help="the encoder of the index, if it has moved")
    find.add_argument("--json", action="store_true", help="print JSON Lines")
    find.add_argument("--accelerator", choices=["auto", "cpu", "cuda"], default="auto")
    find.set_defaults(job=_find)
    arguments = parser.parse_args()
    start()
    arguments.job(arguments)


def _index(arguments: argparse.Namespace) -> None:
    from rpgcm.apply.search import build_index

    with open_books(arguments) as (books, characters), progress("Indexing", characters) as advance:
        check_outputs([arguments.output], [book.path for book in books])
        named = ((book.label, counted(book.blocks(), advance)) for book in books)
        count = build_index(arguments.output, named, arguments.encoder, arguments.accelerator)
    log.info("Indexed %s passages of %d file(s) in %s", f"{count:,}", len(books), arguments.output)


def _find(arguments: argparse.Namespace) -> None:
    from rpgcm.apply.search import Index

    if (count := arguments.count) < 1:
        raise UserError(f"--count {count}: must be 1 or more")
    index = Index(arguments.index, arguments.accelerator, arguments.encoder)
    matches = list(islice(index.exact(arguments.query), count + 1))
    _print(matches[:count], arguments.json)  # first, since what follows needs an extra
    if len(matches) > count:
        log.info("There are more than %d exact matches: raise --count to see them", count)
    elif len(matches) < count and arguments.by != "exact":
        _print(similar := index.similar(arguments.query, count - len(matches), arguments.by), arguments.json)
        matches += similar
    if not matches:
        log.info("Nothing was found")


def _print(matches: list["Match"], as_json: bool) -> None:
    for match in matches:
        if as_json:
            line = json_lines([match._asdict()])
        else:
            how = "exact" if match.by == "exact" else f"{match.score:.2f}"
            text = f"{match.before}【{match.text}】{match.after}" if match.by == "exact" else match.text
            line = f"{match.file}:{match.line}\t{match.page or '-'}\t{match.kind}\t{how}\t{text}\n"
        print_bytes([line.encode()])


if __name__ == "__main__":
    main()
