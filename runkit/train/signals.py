"""Signals that ask a run to save and leave."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch.multiprocessing

# A scheduler's warning, its last word, and Ctrl-C.
STOP_SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)


class Stopped(SystemExit):
    """The run left at a signal's request. Its code is what a shell would report: 128 + the signal."""


@contextmanager
def on_stop_signal(handle: Callable[[int], object]) -> Iterator[None]:
    previous = {number: signal.signal(number, lambda got, _: handle(got)) for number in STOP_SIGNALS}
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def die_with_parent() -> None:
    """On Linux. An orphan would keep its GPU, and the lock on the run's folder."""
    torch.multiprocessing._prctl_pr_set_pdeathsig(signal.SIGKILL)  # type: ignore[attr-defined]


def shield_loader(_worker: int) -> None:
    """A scheduler signals every process of a job, and a loader that died would stop its rank from saving."""
    die_with_parent()
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
