"""A bar on a terminal, and a line a minute in a log file."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

log = logging.getLogger(__name__)
_LOG_SECONDS = 60


@contextmanager
def character_progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields a function to call with each number of characters done."""
    console = Console(stderr=True)
    columns = (
        label,
        BarColumn(),
        TaskProgressColumn(),
        "{task.completed:,.0f} characters",
        TimeElapsedColumn(),
    )
    # No refreshing thread: workers are forked while the bar is up.
    bar = Progress(*columns, console=console, auto_refresh=False, disable=not console.is_terminal)
    task = bar.add_task(label, total=total)
    logged = time.monotonic()

    def advance(characters: int) -> None:
        nonlocal logged
        bar.update(task, advance=characters, refresh=True)
        if bar.disable and time.monotonic() - logged > _LOG_SECONDS:
            log.info("%s: %d%s characters", label, bar.tasks[0].completed, f" of {total}" if total else "")
            logged = time.monotonic()

    with bar:
        yield advance
