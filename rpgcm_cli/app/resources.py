"""What the pages share. A model is loaded when it is first needed."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from closeread.llm import Asker
from closeread.questions import Question
from closeread.solving import Solution, Solver
from rpgcm_cli.app.question_sets import QuestionSets
from rpgcm_cli.llms import open_llm
from rpgcm_cli.schemas.app import AppConfig
from rpgcm_cli.scoring.solvers import open_solver


class Resources:
    """`served` is the only folder whose files a browser can fetch."""

    def __init__(self, config: AppConfig, sets: QuestionSets, served: Path) -> None:
        self.config, self.sets, self.served = config, sets, served
        self._asker: Asker | None = None
        self._solver: Solver | None = None
        self._turn = threading.Lock()

    @contextmanager
    def asker(self) -> Iterator[Asker]:
        """The LLM, for one person at a time. Its replies are not kept, so none is ever stale."""
        assert self.config.llm
        with self._turn:
            if self._asker is None:
                self._asker = open_llm(self.config.llm, self.config.seed, keep_replies=False)
            yield self._asker

    def solve(self, question: Question) -> Solution:
        assert self.config.llm
        with self.asker() as asker:
            if self._solver is None:
                self._solver = open_solver(
                    self.config.solver,
                    asker,
                    accelerator=self.config.llm.accelerator,
                    encoding=self.config.encoding,
                )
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
