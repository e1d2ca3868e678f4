"""A user's file as text, as lines or as JSON values, within the limits of docs/formats.md."""

import gzip
import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from runkit.errors import UserError, first_line

MAX_BYTES = 2**30  # unpacked
MAX_LINE = 2**24  # characters
MAX_DEPTH = 100  # of JSON's lists and objects

_SPACE = re.compile(r"[\s\ufeff]*")
_DECODER = json.JSONDecoder(parse_constant=lambda _: None)  # pandas writes an empty cell as NaN


class BadInput(UserError):
    """The fault is in what a file holds, so trying again would not help."""


class TextFile:
    """UTF-8 with any line ending. A .gz, or a .zip of one file, stands for what it holds."""

    def __init__(self, path: Path, password: bytes | None = None) -> None:
        self.path, self._password = path, password

    @property
    def suffix(self) -> str:
        """Of the unpacked file, in lower case."""
        with self._open(None) as (name, _):
            return Path(name).suffix.lower()

    def text(self, limit: int = MAX_BYTES) -> str:
        content = bytearray()
        with self._open(limit) as (_, file):
            while block := file.read(2**20):
                content += block
                self._check_size(len(content), limit)
        try:
            return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        except UnicodeDecodeError as error:
            raise self._not_utf8(error.object.count(b"\n", 0, error.start) + 1) from error

    def lines(self, limit: int | None = MAX_BYTES) -> Iterator[str]:
        """One at a time, without their endings."""
        size = 0
        with self._open(limit) as (_, file):
            for number, line in enumerate(_pieces(file), 1):
                try:
                    size += len(line.encode())
                except UnicodeEncodeError as error:
                    raise self._not_utf8(number) from error
                self._check_size(size, limit)
                if len(line := line.removesuffix("\n")) > MAX_LINE:
                    raise BadInput(f"{self.path}, line {number}: over {MAX_LINE:,} characters: break it up")
                yield line.removeprefix("\ufeff")  # on any line, since files get joined

    def json(self, limit: int | None = MAX_BYTES) -> Iterator[tuple[str, Any]]:
        """The place and value of each item of a list, or of each line of JSON Lines, whatever the suffix.

        Only JSON Lines is read a line at a time, so only its `limit` can be lifted.
        """
        if self._is_json_lines():
            for number, line in enumerate(self.lines(limit), 1):
                yield from self._values(line, number)
        else:
            yield from self._values(self.text(limit or MAX_BYTES), 1)

    def _is_json_lines(self) -> bool:
        with self._open(None) as (_, file):
            head = filter(None, (line.strip("\ufeff \t\n") for line in islice(_pieces(file), 20)))
            first, second = next(head, ""), next(head, "")
        return first[:1] + first[-1:] in ("{}", '""') and second.startswith(("{", '"'))

    def _values(self, text: str, first: int) -> Iterator[tuple[str, Any]]:
        """`text` starts at line `first`."""

        def skip(position: int) -> int:
            return _SPACE.match(text, position).end()  # type: ignore[union-attr]

        at, start, line, item = skip(0), 0, first, 0
        listed = text.startswith("[", at)
        at = skip(at + listed)
        try:
            while not text.startswith("]", at) if listed else at < len(text):
                breaks, start = text.count("\n", start, at), at
                line, item = line + breaks, 1 if breaks else item + 1
                place = f"{self.path}, line {line}" + f", item {item}" * (item > 1)
                value, at = _DECODER.raw_decode(text, at)
                if is_too_deep(value, MAX_DEPTH - listed):
                    raise RecursionError
                yield place, value
                at = skip(at)
                if listed and text.startswith(",", at):
                    at = skip(at + 1)
                elif listed and not text.startswith("]", at):
                    raise json.JSONDecodeError("Expecting ',' or ']'", text, at)
            if listed and (rest := skip(at + 1)) < len(text):
                raise json.JSONDecodeError("Extra data", text, rest)
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            raise BadInput(f"{self.path}, line {first + error.lineno - 1}: broken JSON ({cause})") from error
        except RecursionError as error:
            raise BadInput(f"{place}: JSON nested more than {MAX_DEPTH} deep") from error
        except ValueError as error:
            raise BadInput(f"{place}: broken JSON (too long a number)") from error

    @contextmanager
    def _open(self, limit: int | None) -> Iterator[tuple[str, IO[bytes]]]:
        """The unpacked file's name and bytes."""
        packing = self.path.suffix.lower()
        try:
            with ExitStack() as stack:
                file: Any
                if packing == ".zip":
                    archive = stack.enter_context(zipfile.ZipFile(self.path))
                    member = self._member(archive)
                    name, size = member.filename, member.file_size
                    file = archive.open(name, pwd=self._password)
                else:
                    name, size = self.path.name, self.path.stat().st_size
                    file = gzip.open(self.path) if packing == ".gz" else self.path.open("rb")  # noqa: SIM115
                stack.enter_context(file)
                self._check_size(size, limit)
                yield self.path.stem if packing == ".gz" else name, file
        # zipfile raises RuntimeError for a password, and ValueError for a garbled name or offset.
        except (
            gzip.BadGzipFile,
            zipfile.BadZipFile,
            zlib.error,
            EOFError,
            RuntimeError,
            ValueError,
        ) as error:
            raise BadInput(f"{self.path}: cannot be unpacked ({first_line(error)})") from error
        except OSError as error:
            raise UserError(f"{self.path}: cannot be read ({error.strerror or error})") from error

    def _member(self, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
        # macOS adds a hidden file for each.
        members = [m for m in archive.infolist() if m.filename.rpartition("/")[2][:1] not in ("", ".")]
        if len(members) != 1:
            raise BadInput(f"{self.path}: holds {len(members)} files, not one: unpack it")
        # The other methods unpack a block whole, however large it proves.
        if members[0].compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise BadInput(f"{self.path}: is not packed with deflate: unpack it")
        return members[0]

    def _check_size(self, size: int, limit: int | None) -> None:
        if limit and size > limit:
            raise BadInput(f"{self.path}: holds over {limit:,} bytes, which is the limit")

    def _not_utf8(self, line: int) -> BadInput:
        return BadInput(f"{self.path}, line {line}: not UTF-8: save or convert the file as UTF-8")


def is_too_deep(value: Any, depth: int = MAX_DEPTH) -> bool:
    level = [value]
    for _ in range(depth + 1):
        if not (holders := [item for item in level if isinstance(item, list | dict)]):
            return False
        level = [
            item for holder in holders for item in (holder.values() if isinstance(holder, dict) else holder)
        ]
    return True


def _pieces(file: IO[bytes]) -> Iterator[str]:
    """Lines, cut just past the limit. Bad bytes are let through, since the decoder cannot tell their line."""
    with io.TextIOWrapper(file, "utf-8", "surrogateescape") as text:
        yield from iter(partial(text.readline, MAX_LINE + 1), "")
