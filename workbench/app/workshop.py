"""What the pages share. A model is loaded when it is first needed."""

import gc
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from closeread.llm import Asker
from closeread.questions import Question
from closeread.solving import Solution, Solver
from workbench.app.shelf import Shelf
from workbench.llms import open_llm
from workbench.schemas.app import AppConfig
from workbench.scoring.solvers import open_solver


class Workshop:
    """`served` is the only folder whose files a browser can fetch."""

    def __init__(self, config: AppConfig, shelf: Shelf, served: Path, replies: Path) -> None:
        self.config, self.shelf, self.served = config, shelf, served
        self._replies = replies / "llm"
        self._asker: Asker | None = None
        self._solver: Solver | None = None
        self._turn = threading.Lock()

    @contextmanager
    def asker(self) -> Iterator[Asker]:
        """The LLM, for one person at a time. Its replies are forgotten afterwards, so none is ever stale."""
        assert self.config.llm
        with self._turn:
            if self._asker is None:
                llm = self.config.llm.model_copy(update={"cache": self._replies})
                self._asker = open_llm(llm, self.config.seed)
            try:
                yield self._asker
            finally:
                shutil.rmtree(self._replies, ignore_errors=True)

    def solve(self, question: Question) -> Solution:
        assert self.config.llm
        with self.asker() as asker:
            if self._solver is None:
                self._solver = open_solver(self.config.solver, asker, accelerator=self.config.llm.accelerator)
            return self._solver.solve([question])[0]

    @contextmanager
    def room_for_another_llm(self) -> Iterator[None]:
        """A builder loads the model for itself, and a device may not hold two. Others wait until it ends."""
        if self.config.llm and self.config.llm.base_url:
            yield
            return
        with self._turn:
            self._asker = self._solver = None
            gc.collect()
            yield
