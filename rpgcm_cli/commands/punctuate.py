"""Add punctuation to books, and change nothing else in them."""

import argparse
import codecs
import sys
from pathlib import Path

from rpgcm_cli.book_files import add_book_arguments, check_outputs, counted, open_books, print_bytes, start
from rpgcm_cli.console import one_line_errors
from runkit.errors import UserError
from runkit.files.writers import write_parts
from runkit.progress import progress


@one_line_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "model", help="the model folder of a punctuation run, or the run_dir of task=annotators"
    )
    add_book_arguments(parser)
    parser.add_argument(
        "-o", "--output", help="a file for one book, or else a folder (default: print the book)"
    )
    arguments = parser.parse_args()
    start()
    from rpgcm.apply.annotate import model_for
    from rpgcm.tasks.punctuation import Punctuator

    with open_books(arguments) as (books, characters):
        targets = _targets(arguments.output, arguments.books, [book.name for book in books])
        check_outputs(filter(None, targets), [book.path for book in books])
        for book in books:
            book.check_reversible()
        punctuator = Punctuator(model_for("punctuator", arguments.model), arguments.accelerator)
        on_screen = arguments.output is None and sys.stdout.isatty()  # a bar would be drawn over the text
        with progress("Punctuating", characters, hidden=on_screen) as advance:
            for book, target in zip(books, targets, strict=True):
                parts = codecs.iterencode(punctuator.book(counted(book.blocks(), advance)), book.encoding)
                if target:
                    write_parts(target, parts)
                else:
                    print_bytes(parts)


def _targets(typed: str | None, given: list[Path], names: list[str]) -> list[Path | None]:
    output = Path(typed) if typed else None
    is_one_file = len(given) == 1 and not given[0].is_dir()
    if is_one_file and not (typed and (typed.endswith("/") or Path(typed).is_dir())):
        return [output]
    if output is None or output.is_file():
        raise UserError("a folder, or several books, need -o <a folder> to be written to")
    return [output / name.removesuffix(".gz").removesuffix(".zip") for name in names]


if __name__ == "__main__":
    main()
