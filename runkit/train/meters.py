"""Sums kept on the device between reports, so that a step never waits for a metric."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from torch import Tensor

from runkit.distributed import world


class Table(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]


class Meters:
    def __init__(self) -> None:
        self.tables: dict[str, Table] = {}  # only rank 0's are logged
        self.outputs: list[Any] = []  # of a validation, for a score that is not a mean, such as F1
        self._sums: dict[str, Tensor] = {}
        self._sizes: Counter[str] = Counter()
        self._counts: Counter[str] = Counter()

    def add(self, name: str, values: Tensor, counted_as: str | None = None) -> None:
        """Add to a mean over values, not over batches. `counted_as` also reports their number."""
        if values.numel():
            self._sums[name] = self._sums.get(name, 0) + values.detach().float().sum()
            self._sizes[name] += values.numel()
            if counted_as:
                self._counts[counted_as] += values.numel()

    def count(self, **amounts: int) -> None:
        """Add to totals of work done, which are reported as rates."""
        self._counts.update(amounts)

    def not_finite(self) -> list[str]:
        """Of this rank's means."""
        return [name for name, total in self._sums.items() if not total.isfinite()]

    def drain(self) -> tuple[dict[str, float], dict[str, int]]:
        """The means and the totals since the last call, over all ranks. Every rank must call this."""
        mine: list[Any] = [
            {name: float(total) for name, total in self._sums.items()},
            self._sizes,
            self._counts,
        ]
        self._sums, self._sizes, self._counts = {}, Counter(), Counter()
        sums, sizes, counts = Counter[str](), Counter[str](), Counter[str]()
        for theirs in world.gather(mine):
            for total, part in zip((sums, sizes, counts), theirs, strict=True):
                total.update(part)
        return {name: sums[name] / sizes[name] for name in sums}, dict(counts)
