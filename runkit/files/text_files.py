"""A user's file as text, as lines or as JSON values, within the limits of docs/formats.md."""

import gzip
import io
import json
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

from runkit.errors import UserError, first_line
from runkit.files.names import excerpt

MAX_BYTES = 2**30  # unpacked
MAX_LINE = 2**24  # characters
MAX_DEPTH = 100  # of JSON's lists and objects

UTF8 = "utf-8"
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_OBJECT = re.compile(r'\[?\s*\{\s*"')


class BadInput(UserError):
    """The fault is in what a file holds, so trying again would not help."""


class TextFile:
    """Text with any line ending. A .gz, or a .zip of one file, stands for what it holds."""

    def __init__(self, path: Path, encoding: str = UTF8, password: bytes | None = None) -> None:
        self.path, self.encoding, self._password = path, encoding, password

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
            return re.sub("\r\n?", "\n", content.decode(self.encoding).removeprefix("\ufeff"))
        except UnicodeDecodeError as error:
            raise self._undecodable(error.object.count(b"\n", 0, error.start) + 1) from error

    def lines(self, limit: int | None = MAX_BYTES, exact: bool = False) -> Iterator[str]:
        """One at a time, without their endings or a BOM. If `exact`, they add up to the file."""
        size = 0
        with self._open(limit) as (_, file):
            for number, line in enumerate(self._pieces(file, "" if exact else None), 1):
                try:
                    size += len(line.encode())
                except UnicodeEncodeError as error:
                    raise self._undecodable(number) from error
                self._check_size(size, limit)
                if len(bare := line.rstrip("\r\n")) > MAX_LINE:
                    raise BadInput(f"{self.path}, line {number}: over {MAX_LINE:,} characters: break it up")
                yield line if exact else bare.removeprefix("\ufeff")  # on any line, since files get joined

    def is_json(self) -> bool:
        """By its suffix. A .txt is JSON if it starts as an object does, as the files of ChID do."""
        if (suffix := self.suffix) == ".txt":
            return _OBJECT.match(self._first_lines()[0]) is not None
        return suffix in JSON_SUFFIXES

    def json(
        self, limit: int | None = MAX_BYTES, may_repeat: Callable[[Any], bool] | None = None
    ) -> Iterator[tuple[str, Any]]:
        """The place and value of each item of a list, or of each line of JSON Lines, whatever the suffix.

        Only JSON Lines is read a line at a time, so only its `limit` can be lifted. A key that an object has
        twice is an error, unless `may_repeat` accepts what was read: then the key keeps its last value.
        """
        first, second = self._first_lines()
        if first[:1] + first[-1:] in ("{}", '""') and (second or self.suffix != ".json"):
            for number, line in enumerate(self.lines(limit), 1):
                if line.strip():
                    yield f"{self.path}, line {number}", self._parse(line, number, may_repeat)
        elif text := self.text(limit or MAX_BYTES).rstrip():
            if isinstance(value := self._parse(text, 1, may_repeat), list):
                yield from ((f"{self.path}, item {number}", item) for number, item in enumerate(value, 1))
            else:
                yield f"{self.path}, line 1", value

    def _first_lines(self) -> tuple[str, str]:
        with self._open(None) as (_, file):
            head = filter(None, (line.strip("\ufeff \t\n") for line in islice(self._pieces(file), 20)))
            return next(head, ""), next(head, "")

    def _parse(self, text: str, line: int, may_repeat: Callable[[Any], bool] | None) -> Any:
        """`text` starts at `line`."""
        repeats: list[tuple[str, dict[str, Any]]] = []  # a key, and the object that has it twice

        def to_dict(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            if len(fields := dict(pairs)) < len(pairs):
                [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
                repeats.append((key, fields))
            return fields

        # pandas writes an empty cell as NaN.
        decoder = json.JSONDecoder(object_pairs_hook=to_dict, parse_constant=lambda _: None)
        try:
            if is_too_deep(value := decoder.decode(text)):
                raise RecursionError
        except json.JSONDecodeError as error:
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            raise BadInput(f"{self.path}, line {line + error.lineno - 1}: broken JSON ({cause})") from error
        except RecursionError as error:
            raise BadInput(f"{self.path}, line {line}: JSON nested more than {MAX_DEPTH} deep") from error
        except ValueError as error:
            raise BadInput(f"{self.path}, line {line}: broken JSON (too long a number)") from error
        if repeats and not (may_repeat and may_repeat(value)):
            key, fields = repeats[-1]  # an earlier one may have been in a value that was overwritten
            place = f"line {line}"
            if isinstance(value, list) and line == 1:
                place = f"item {next(n for n, item in enumerate(value, 1) if _holds(item, fields))}"
            raise BadInput(
                f"{self.path}, {place}: an object has the key {excerpt(key)} twice: keep one of them"
            )
        return value

    def _pieces(self, file: IO[bytes], newline: str | None = None) -> Iterator[str]:
        """Lines, cut just past the limit. Bad bytes pass, since the decoder cannot tell their line."""
        with io.TextIOWrapper(file, self.encoding, "surrogateescape", newline) as text:
            yield from iter(partial(text.readline, MAX_LINE + 1), "")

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
        except UnicodeError as error:
            raise self._undecodable() from error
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

    def _undecodable(self, line: int | None = None) -> BadInput:
        place = f"{self.path}, line {line}" if line else self.path
        return BadInput(
            f"{place}: not {self.encoding.upper()}: save the file as UTF-8, or name its encoding, "
            "as in encoding=gb18030 (--encoding gb18030) for what Excel saves on Chinese Windows"
        )


def known_encoding(name: str) -> str:
    """Raises ValueError, so that it can check a config's key or a command's flag."""
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError as error:
        raise ValueError("no such encoding: common ones are utf-8, gb18030, big5 and utf-16") from error
    return name


def _holds(value: Any, part: object) -> bool:
    if value is part:
        return True
    items = list(value.values()) if isinstance(value, dict) else value
    return isinstance(items, list) and any(_holds(item, part) for item in items)


def is_too_deep(value: Any, depth: int = MAX_DEPTH) -> bool:
    level = [value]
    for _ in range(depth + 1):
        if not (holders := [item for item in level if isinstance(item, list | dict)]):
            return False
        level = [
            item for holder in holders for item in (holder.values() if isinstance(holder, dict) else holder)
        ]
    return True
