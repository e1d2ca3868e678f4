"""Timing on a noisy machine: candidates take turns, and are compared round by round."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence


def take_turns(
    calls: Mapping[str, Callable[[], object]],
    rounds: int,
    warm_up: int = 0,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[str, list[float]]:
    """The seconds that each call took in each round after the warm-up. A call must wait for its GPU."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(warm_up + rounds):
        for name, call in calls.items():
            started = clock()
            call()
            seconds[name].append(clock() - started)
    return {name: times[warm_up:] for name, times in seconds.items()}


def spread(values: Sequence[float], style: str = ".2f") -> str:
    """The median and the range."""
    return f"{statistics.median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def ratio(above: Sequence[float], below: Sequence[float]) -> str:
    """The spread of each round's ratio."""
    return spread([a / b for a, b in zip(above, below, strict=True)])
