"""The earlier runs that `against` names, whose scores go in this run's table with a paired test."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from runkit.errors import UserError
from runkit.metrics.results import Result
from runkit.predictions import Outcome, read_outcomes, same_examples


class Rivals:
    def __init__(self, folders: Sequence[Path], tasks: Collection[str]) -> None:
        self._runs = {str(folder): read_outcomes(folder) for folder in folders}
        for folder, outcomes in self._runs.items():
            if not outcomes.keys() & set(tasks):
                has, wanted = ", ".join(outcomes), ", ".join(tasks)
                raise UserError(f"against={folder}: has {has}, and nothing of {wanted}")

    def on(self, task: str, examples: Sequence[Any]) -> dict[str, Outcome]:
        """Each run's predictions for these examples, which may be a sample of whole groups of its own.

        An example is anything with a `group` and a `gold`. Call this early, as a check.
        """
        groups, found = {example.group for example in examples}, {}
        for folder, outcome in ((folder, run[task]) for folder, run in self._runs.items() if task in run):
            seeds = [[row for row in seed if row.group in groups] for seed in outcome.seeds]
            if not same_examples(seeds[0], examples):
                raise UserError(f"against={folder}: scored other examples of {task}: use its data settings")
            found[folder] = replace(outcome, seeds=seeds)
        return found

    def beside(self, result: Result) -> Result:
        return replace(result, against=self.on(result.outcome.task, result.outcome.seeds[0]))
