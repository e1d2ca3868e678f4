"""What the commands that read books share: their flags, the checks before a model loads, and progress."""

import argparse
import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, NamedTuple

from rpgcm_cli.console import show_logs
from runkit.errors import UserError
from runkit.files.text_files import UTF8, known_encoding

if TYPE_CHECKING:
    from rpgcm.books import Block
    from rpgcm.books.files import Book


class Library(NamedTuple):
    books: list["Book"]
    characters: int  # of their files


def add_input_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoding", type=known_encoding, default=UTF8, help="of the input, such as gb18030 (default: utf-8)"
    )
    parser.add_argument("--accelerator", choices=["auto", "cpu", "cuda"], default="auto")


def add_book_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "books",
        type=Path,
        nargs="+",
        help="files in plain text or Mandoku, or folders of .txt and .md files; /dev/stdin reads a pipe",
    )
    parser.add_argument(
        "--lines",
        choices=["auto", "wrapped", "paragraphs"],
        default="auto",
        help="whether lines are hard-wrapped or are paragraphs (default: judged from their widths)",
    )
    add_input_flags(parser)


def start() -> None:
    """Stdout is kept for results. This imports torch, so it comes after the arguments are parsed."""
    from rpgcm.encoders import quiet_transformers

    show_logs(sys.stderr)
    quiet_transformers()


@contextmanager
def open_books(arguments: argparse.Namespace) -> Iterator[Library]:
    """Every file is read once first, so that a bad one stops the command before any work is done."""
    from rpgcm.books.files import find_books

    with TemporaryDirectory() as scratch:
        paths = [_rereadable(path, Path(scratch)) for path in arguments.books]
        books = find_books(paths, arguments.encoding, arguments.lines)
        yield Library(books, sum(len(line) for book in books for line in book.sources()))


def counted(blocks: Iterable["Block"], advance: Callable[[int], None]) -> Iterator["Block"]:
    for block in blocks:
        advance(len(block.source))
        yield block


def check_outputs(outputs: Iterable[Path], inputs: Sequence[Path]) -> None:
    given = set(map(_identity, inputs))
    for output in filter(Path.exists, outputs):
        if _identity(output) in given:
            raise UserError(f"{output}: is an input, and would be written over: give -o another name")
        if not output.is_file():
            raise UserError(f"{output}: is a folder or a device: give -o the name of a file")


def print_bytes(parts: Iterable[bytes]) -> None:
    try:
        sys.stdout.buffer.writelines(parts)
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # `head` has read enough, and Python must not flush again as it exits
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)


def _identity(path: Path) -> tuple[int, int]:
    """One file may have several names: by links, or on a disk that ignores letter case."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _rereadable(path: Path, scratch: Path) -> Path:
    if not (path.is_fifo() or path.is_char_device()):
        return path
    with path.open("rb") as pipe, (scratch / path.name).open("wb") as copy:
        shutil.copyfileobj(pipe, copy)
    return scratch / path.name
