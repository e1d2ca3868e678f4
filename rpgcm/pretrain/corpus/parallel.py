"""An ordered map over worker processes that reads only a little ahead."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import chain, islice
from typing import Any, TypeVar

from runkit.errors import UserError

Item = TypeVar("Item")
Result = TypeVar("Result")

_function: Callable[[Any], Any]  # in a worker: what it applies


def processes(workers: int | None) -> int:
    """Only Linux forks safely: elsewhere the work is done in this process."""
    return (workers or len(os.sched_getaffinity(0))) if sys.platform == "linux" else 1


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int | None
) -> Generator[Result, None, None]:
    """`map(function, items)` on `workers` processes (None: one a core).

    Workers are forked, so they neither import torch nor load a model again, and `function` may be a closure.
    """
    items = iter(items)
    workers = processes(workers)
    head = list(islice(items, workers))
    if len(head) < 2:
        yield from map(function, chain(head, items))
        return
    pool = ProcessPoolExecutor(len(head), multiprocessing.get_context("fork"), _start_worker, (function,))
    pending: deque[Future[Result]] = deque()
    gc.freeze()  # a full collection writes to every object, and so would copy the shared heap
    try:
        for item in chain(head, items):
            pending.append(pool.submit(_apply, item))
            if len(pending) >= 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except BrokenProcessPool as error:
        raise UserError("A corpus worker was killed, perhaps for memory: lower data.workers") from error
    finally:
        pool.shutdown(cancel_futures=True)
        gc.unfreeze()


def _start_worker(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """An orphan would wait for ever, holding the cache lock that it inherited."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _apply(item: Any) -> Any:
    return _function(item)
