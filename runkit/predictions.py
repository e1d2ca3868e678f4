"""What a model answered, as a run folder keeps it: predictions.jsonl, with a line for each example."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runkit.errors import UserError
from runkit.records import read_records
from runkit.run_folder import write_whole

FORMAT_VERSION = 1
PREDICTIONS = "predictions.jsonl"

Span = tuple[int, int, str]  # start and end in characters, the end excluded, and the kind
Answer = str | tuple[Span, ...]  # a class, an option's letter, or spans


@dataclass(frozen=True)
class Prediction:
    id: str
    group: str  # examples of one group are not independent, and are resampled together
    gold: Answer
    predicted: Answer
    details: dict[str, Any] = field(default_factory=dict, compare=False)  # for people: text, probabilities


@dataclass(frozen=True)
class Outcome:
    """One task's predictions: the same examples in the same order, once for each seed."""

    task: str
    metric: str
    seeds: list[list[Prediction]]


def write_predictions(run_dir: Path, task: str, metric: str, predictions: Sequence[Prediction]) -> None:
    shared = {"format_version": FORMAT_VERSION, "task": task, "metric": metric}
    lines = (json.dumps(shared | vars(row), ensure_ascii=False) + "\n" for row in predictions)
    write_whole(run_dir / PREDICTIONS, "".join(lines))


def read_outcome(run_dirs: Sequence[Path]) -> Outcome:
    """Of runs that differ in their seed."""
    first, *others = (_read(run_dir / PREDICTIONS) for run_dir in run_dirs)
    for run_dir, other in zip(run_dirs[1:], others, strict=True):
        if not same_examples(first, other):
            raise UserError(f"{run_dir}: was scored on other examples than {run_dirs[0]}")
    return Outcome(first.task, first.metric, [outcome.seeds[0] for outcome in (first, *others)])


def find_outcomes(folder: Path) -> dict[str, Outcome]:
    """By task, for the folder of one run or of an evaluation."""
    seeds: dict[Path, list[Path]] = {}
    for file in list(folder.glob(PREDICTIONS)) or sorted(folder.glob(f"*/seed-*/{PREDICTIONS}")):
        seeds.setdefault(file.parent.parent, []).append(file.parent)
    if not seeds:
        raise UserError(
            f"{folder}: no {PREDICTIONS}: name the run_dir of a finished fine-tuning or evaluation"
        )
    return {outcome.task: outcome for outcome in map(read_outcome, seeds.values())}


def same_examples(one: Outcome, other: Outcome) -> bool:
    ours, theirs = ([(row.group, row.gold) for row in outcome.seeds[0]] for outcome in (one, other))
    return ours == theirs


def _read(file: Path) -> Outcome:
    rows, task, metric = [], "", ""
    for record in read_records(file, ()):
        try:
            if (version := record.value("format_version")) > FORMAT_VERSION:
                raise record.error(f"format version {version} needs a newer release of rpgcm")
            answers = [record.fields[name] for name in ("gold", "predicted")]
            gold, predicted = (
                a if isinstance(a, str) else tuple((s, e, k) for s, e, k in a) for a in answers
            )
        except (KeyError, TypeError, ValueError) as error:
            raise record.error("not a prediction with gold and predicted answers") from error
        task, metric = record.text("task"), record.text("metric")
        rows.append(
            Prediction(record.text("id"), record.text("group"), gold, predicted, record.get("details"))
        )
    if not rows:
        raise UserError(f"{file}: holds no predictions")
    return Outcome(task, metric, [rows])
