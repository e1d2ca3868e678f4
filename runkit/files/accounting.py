"""Every file, row and field that a user gives is used, or named as unused, or refused."""

import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from runkit.errors import UserError
from runkit.files.names import excerpt, plain
from runkit.files.records import Record

log = logging.getLogger(__name__)

_MOST_NAMED = 12
# These say how a row is to be trained on, unless every row has the same value.
_RULES = re.compile("split|划分|(sample[ _])?weight|权重")
_TOTAL = re.compile(r"(.{0,10}[小合总總共][计計]|总数|總數|(grand |sub-?)?total)[:：]?", re.IGNORECASE)
_AMOUNT = re.compile(r"[-+]?[\d,. ]+[%条條个個行]?")
# What spreadsheets and pandas write where a value is missing: #N/A, #DIV/0!, #NAME?, nan, <NA>.
_MISSING = re.compile(r"#N/A|#[A-Z/0]{3,8}[!?]|nan|NaN|<NA>")
_REPLACED = "\ufffd"


class Account:
    """The fields of one file that its reader did not ask for.

    Args:
        matters: Whether a field of this name and value could change what its row means.
        ignore: Fields that the user has said to leave out.
        key: The setting that lists those, if there is one.
    """

    def __init__(
        self,
        path: Path,
        matters: Callable[[str, Any], object] = lambda name, value: False,
        ignore: Collection[str] = (),
        key: str = "",
    ) -> None:
        self._path, self._matters, self._key = path, matters, key
        self._ignore = set(map(plain, ignore))
        self._unused: dict[str, Any] = {}  # with the first value of each
        self._rules: set[str] | None = None  # those that the first record fills

    def rows(self, records: Iterable[Record]) -> Iterator[Record]:
        """Each is checked when the loop asks for the next, and the unused fields are named at the end."""
        for record in records:
            if _is_total(record):
                log.info("%s: unused, since it is a row of totals", record.place)
                continue
            for name in self._ignore.intersection(record.fields):
                self._unused.setdefault(name, record.fields.pop(name))
            yield record
            self.check(record)
        self.report()

    def check(self, record: Record) -> None:
        """Once the record has been read."""
        unused = list(record.unused())
        rules = {name for _, name, _ in unused if _RULES.fullmatch(name)} - self._ignore
        if self._rules is None:
            self._rules = rules
        if name := min(rules ^ self._rules, default=""):
            raise record.error(
                f"{name} is filled in only some rows, but all rows are used alike: "
                f"save each part as a file, {self._advice(name)}"
            )
        for place, name, value in unused:
            first = self._unused.setdefault(name, value)
            if name in self._ignore:
                continue
            if _RULES.fullmatch(name) and plain(value) != plain(first):
                cause = f"is {excerpt(value)} here and {excerpt(first)} above, but all rows are used alike"
                raise UserError(f"{place}: {name} {cause}: save each part as a file, {self._advice(name)}")
            if self._matters(name, value):
                raise UserError(
                    f"{place}: {name} holds {excerpt(value)}, which is not read and could change what the "
                    f"row means: move it into a field that is read, {self._advice(name)}"
                )

    def report(self) -> None:
        if self._unused:
            log.info("%s: unused fields: %s", self._path, _some([*self._unused]))

    def _advice(self, name: str) -> str:
        return f"or leave it out with {self._key}=[{name}]" if self._key else "or remove it"


def name_unused(folder: Path, used: Iterable[Path]) -> None:
    """Logs the folder's other files. A subfolder of which nothing is used is named as a whole."""
    files = set(used)
    entered = {folder} | {
        parent for file in files for parent in file.parents if parent.is_relative_to(folder)
    }
    entries = (entry for parent in entered for entry in parent.glob("[!.]*"))
    if unused := sorted(entry for entry in entries if entry not in files and entry not in entered):
        log.info("%s: unused files: %s", folder, _some([str(path.relative_to(folder)) for path in unused]))


def check_text(place: str, text: str) -> None:
    """Refuses what stands in for a text that was lost before it reached the file."""
    if len(text) < 20 and _MISSING.fullmatch(text.strip()):
        raise UserError(f"{place}: {text.strip()} stands for a missing value: mend it, or remove the row")
    if is_garbled(text):
        raise UserError(
            f"{place}: {excerpt(text)} is mostly replacement characters (U+FFFD), so it was once read in the "
            "wrong encoding: export the file again from its source"
        )


def is_garbled(text: str) -> bool:
    """GBK that is read as UTF-8 can be under half U+FFFD. 锟斤拷 is two of those, read as GBK again."""
    lost = text.count(_REPLACED) + 3 * text.count("锟斤拷")
    return lost > 1 and 3 * lost >= sum(not character.isascii() for character in text)


def _is_total(record: Record) -> bool:
    """Such as 小计,100: one cell says so, and the other filled ones are numbers."""
    cells = [cell for cell in record.fields.values() if cell not in (None, "")]
    if not any(isinstance(cell, str) and _TOTAL.fullmatch(cell.strip()) for cell in cells):
        return False
    return len(cells) > 1 and sum(not _AMOUNT.fullmatch(str(cell)) for cell in cells) == 1


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
