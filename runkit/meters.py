"""Sums kept on the device between reports, so that a step never waits for a metric."""

from collections import Counter

from torch import Tensor


class Meters:
    def __init__(self) -> None:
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

    def drain(self) -> tuple[dict[str, float], dict[str, int]]:
        """The means and the totals since the last call."""
        means = {name: float(total) / self._sizes[name] for name, total in self._sums.items()}
        counts = dict(self._counts)
        self._sums, self._sizes, self._counts = {}, Counter(), Counter()
        return means, counts
