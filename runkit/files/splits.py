"""Parts of a data set that depend on its contents alone: not on a seed, nor on the order of its rows."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol, TypeVar

from runkit.files.cache import fingerprint

Part = Literal["train", "validation", "test"]
# As words of a name: test_2.csv and 测试集.csv are, and latest.csv is not.
_PARTS: dict[Part, str] = {
    "train": r"(?<![a-z])train(ing)?(set|data)?(?![a-z])|训练|訓練",
    "test": r"(?<![a-z])test(ing)?(set|data)?(?![a-z])|测试|測試",
    "validation": r"(?<![a-z])(dev|val|valid|validation|eval|heldout)(set|data)?(?![a-z])|验证|驗證|开发集",
}


class Grouped(Protocol):
    @property
    def group(self) -> str:
        """Shared by rows that belong together, such as the questions on one passage."""


Row = TypeVar("Row", bound=Grouped)


def take(rows: Sequence[Row], count: float, purpose: str) -> tuple[list[Row], list[Row]]:
    """Whole groups that come to at most `count` rows, or one group if none is so small; and the other rows.

    Each `purpose` draws the groups in an order of its own.
    """
    groups = [row.group for row in rows]
    return _take(rows, groups, count, lambda group: fingerprint(purpose, group))


def divide(
    rows: Sequence[Row], groups: Sequence[str], count: float, purpose: str
) -> tuple[list[Row], list[Row]]:
    """`take`, with each row's group given. A group too large for the smaller side goes to the larger."""
    sizes, others = Counter(groups), len(rows) - count

    def order(group: str) -> tuple[bool, str]:
        is_large = sizes[group] > max(min(count, others), 1)
        return (not is_large if count > others else is_large), fingerprint(purpose, group)

    return _take(rows, groups, count, order)


def _take(
    rows: Sequence[Row], groups: Sequence[str], count: float, order: Callable[[str], Any]
) -> tuple[list[Row], list[Row]]:
    sizes = Counter(groups)
    taken: set[str] = set()
    total = 0
    for group in sorted(sizes, key=order):
        total += sizes[group]
        if total > count and (taken or not count):
            break
        taken.add(group)
    pairs = list(zip(rows, groups, strict=True))
    return [row for row, group in pairs if group in taken], [
        row for row, group in pairs if group not in taken
    ]


def at_most(rows: Sequence[Row], limit: int | None) -> list[Row]:
    return list(rows) if limit is None else take(rows, limit, "sample")[0]


def hold_out(
    rows: Sequence[Row], share: float, groups: Sequence[str] | None = None
) -> tuple[list[Row], list[Row]]:
    """The rows to train on, of which some always remain, and those to validate on."""
    count = int(share * len(rows))
    held, rest = take(rows, count, "heldout") if groups is None else divide(rows, groups, count, "heldout")
    return (rest, held) if rest else (held, [])


def named_part(file: Path, folder: Path) -> Part | None:
    """What a file's name, or else its subfolders' names, say that it is for: test.csv, dev/a.jsonl."""
    for name in reversed(file.relative_to(folder).parts):
        for part, pattern in _PARTS.items():
            if re.search(pattern, name.lower()):
                return part
    return None
