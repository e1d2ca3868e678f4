"""A bar on a terminal, and a line a minute in a log file."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn, TimeRemainingColumn

log = logging.getLogger(__name__)
_LOG_SECONDS = 60


@contextmanager
def progress(
    label: str, total: int | None = None, unit: str = "characters", hidden: bool = False
) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each number of units done."""
    console = Console(stderr=True, quiet=hidden)
    clock = TimeRemainingColumn(elapsed_when_finished=True) if total else TimeElapsedColumn()
    columns = (label, BarColumn(), TaskProgressColumn(), f"{{task.completed:,.0f}} {unit}", clock)
    # No refreshing thread, since workers are forked while the bar is up. Stdout may carry a command's result.
    bar = Progress(
        *columns, console=console, auto_refresh=False, redirect_stdout=False, disable=not console.is_terminal
    )
    task = bar.add_task(label, total=total)
    logged = drawn = time.monotonic()

    def advance(units: int) -> None:
        nonlocal logged, drawn
        bar.advance(task, units)
        if (now := time.monotonic()) - drawn > 0.1:
            bar.refresh()
            drawn = now
        if bar.disable and now - logged > _LOG_SECONDS:
            log.info("%s: %d%s %s", label, bar.tasks[0].completed, f" of {total}" if total else "", unit)
            logged = now

    with bar:
        yield advance
