"""Finding books in the files and folders that a user names, and reading them exactly."""

import codecs
import hashlib
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from rpgcm.books.characters import as_read
from rpgcm.books.document import Block, read_book
from rpgcm.books.layout import Lines
from runkit.errors import UserError
from runkit.files.cache import file_digest
from runkit.files.text_files import UTF8, TextFile

log = logging.getLogger(__name__)

SUFFIXES = (".txt", ".md")


class Book(NamedTuple):
    path: Path
    name: str  # its path from the folder that was named
    encoding: str = UTF8
    lines: Lines = "auto"

    @property
    def label(self) -> str:
        """The name as text. An archive from Windows may leave bytes in it that are not UTF-8."""
        return os.fsencode(self.name).decode(errors="backslashreplace")

    def sources(self) -> Iterator[str]:
        return TextFile(self.path, self.encoding).lines(exact=True)

    def blocks(self) -> Iterator[Block]:
        return read_book(self.sources(), self.path, self.lines)

    def check_reversible(self) -> None:
        """Big5 has two codes for a few characters, and UTF-16 has two byte orders."""
        if self.path.suffix.lower() in (".gz", ".zip"):
            return
        digest = hashlib.sha256()
        for content in codecs.iterencode(self.sources(), self.encoding):
            digest.update(content)
        if self.path.stat().st_size and digest.hexdigest() != file_digest(self.path):
            raise UserError(
                f"{self.path}: written back in {self.encoding}, some of its bytes would change: "
                "convert it to UTF-8 first"
            )


def find_books(paths: Iterable[Path], encoding: str = UTF8, lines: Lines = "auto") -> list[Book]:
    """A file is taken whatever its suffix. With several folders, each one's name is part of its books'."""
    paths, books = list(paths), []
    for path in paths:
        if not path.exists():
            raise UserError(f"{path}: no such file or folder")
        folder, names = list_files(path)
        taken = [name for name in names if not path.is_dir() or name.lower().endswith(SUFFIXES)]
        if not taken:
            raise UserError(f"{path}: holds no {' or '.join(SUFFIXES)} file")
        if others := sorted(set(names) - set(taken)):
            log.info("%s: unused, since they are not %s: %s", path, " or ".join(SUFFIXES), some_of(others))
        prefix = f"{path.resolve().name}/" if path.is_dir() and len(paths) > 1 else ""
        books += [Book(folder / name, prefix + name, encoding, lines) for name in taken]
    if twice := [name for name, count in Counter(book.name for book in books).items() if count > 1]:
        raise UserError(f"two of the books are named {twice[0]}: name the folder that holds them both")
    return books


def books_matching(folder: Path, patterns: Sequence[str]) -> list[Path]:
    """The text files at any depth whose paths match. Each pattern must have some."""
    names = [name for name in list_files(folder, patterns)[1] if name.lower().endswith(SUFFIXES)]
    if unmatched := [
        pattern for pattern in patterns if not any(fnmatchcase(name, pattern) for name in names)
    ]:
        raise UserError(f"{folder}: no text file matches {some_of(unmatched)}")
    return [folder / name for name in names]


def paragraphs(path: Path, encoding: str = UTF8) -> Iterator[tuple[str, str]]:
    """The place and text of each paragraph and note, as a model reads it. Headings are left out."""
    for block in Book(path, path.name, encoding).blocks():
        for passage in block.passages:
            if passage.kind != "heading":
                yield f"{path}, line {block.place(passage.offsets[0]).line}", as_read(passage.text)


def list_files(root: Path, include: Sequence[str] = ("*",)) -> tuple[Path, list[str]]:
    """A folder, and the sorted names within it of the visible files that match a pattern."""
    if root.is_file():
        return root.parent, [root.name]

    def refuse(error: OSError) -> None:
        raise UserError(f"{error.filename}: cannot be read ({error.strerror})") from error

    files, visited = [], set()
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:  # a link back to a folder already read
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        for name in names:
            if not name.startswith(".") and any(fnmatchcase(prefix + name, glob) for glob in include):
                files.append(prefix + name)
    return root, sorted(files)


def some_of(names: Sequence[str], most: int = 10) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
