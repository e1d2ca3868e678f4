"""Long work on a thread of its own, which a page can watch and stop. It goes on if the page is closed."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from typing import Generic, TypeVar

State = TypeVar("State")
Result = TypeVar("Result")

_SECONDS_BETWEEN_LOOKS = 0.1


class Stopped(Exception):
    pass


class Job(Generic[State, Result]):
    """`work` is given a function to report its state to, which raises `Stopped` once `is_stopping` is set."""

    def __init__(self, work: Callable[[Callable[[State], None]], Result], state: State) -> None:
        self.outcome: Future[Result] = Future()
        self.state, self.is_stopping = state, False
        threading.Thread(target=self._run, args=(work,), daemon=True).start()  # so that Ctrl-C ends it

    def watch(self) -> Iterator[State]:
        """Its state, and again whenever that or `is_stopping` has changed, until it has an outcome."""
        last = None
        while not self.outcome.done():
            if (now := (self.state, self.is_stopping)) != last:
                last = now
                yield self.state
            wait([self.outcome], _SECONDS_BETWEEN_LOOKS)

    def _report(self, state: State) -> None:
        if self.is_stopping:
            raise Stopped
        self.state = state

    def _run(self, work: Callable[[Callable[[State], None]], Result]) -> None:
        try:
            self.outcome.set_result(work(self._report))
        except Exception as error:
            self.outcome.set_exception(error)
