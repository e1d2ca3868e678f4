"""Parts of a data set that depend on its contents alone: not on a seed, nor on the order of its rows."""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol, TypeVar

from runkit.cache import fingerprint


class Grouped(Protocol):
    @property
    def group(self) -> str:
        """Shared by rows that belong together, such as the questions on one passage."""


Row = TypeVar("Row", bound=Grouped)


def take(rows: Sequence[Row], count: float, purpose: str) -> tuple[list[Row], list[Row]]:
    """Whole groups that come to at most `count` rows, or one group if none is so small; and the other rows.

    Each `purpose` draws the groups in an order of its own.
    """
    sizes = Counter(row.group for row in rows)
    taken: set[str] = set()
    total = 0
    for group in sorted(sizes, key=lambda group: fingerprint(purpose, group)):
        total += sizes[group]
        if total > count and (taken or not count):
            break
        taken.add(group)
    return [row for row in rows if row.group in taken], [row for row in rows if row.group not in taken]


def at_most(rows: Sequence[Row], limit: int | None) -> list[Row]:
    return list(rows) if limit is None else take(rows, limit, "sample")[0]


def hold_out(rows: Sequence[Row], share: float) -> tuple[list[Row], list[Row]]:
    """The rows to train on, of which some always remain, and those to validate on."""
    held, rest = take(rows, int(share * len(rows)), "heldout")
    return (rest, held) if rest else (held, [])
