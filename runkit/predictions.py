"""What a model answered, as a run folder keeps it: predictions.jsonl, with a line for each example."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runkit.errors import UserError
from runkit.files.atomic import write_whole
from runkit.files.records import Record, json_lines, read_records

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


def write_outcomes(run_dir: Path, outcomes: Iterable[Outcome]) -> None:
    rows = (
        {"format_version": FORMAT_VERSION, "task": outcome.task, "metric": outcome.metric, "repeat": repeat}
        | vars(prediction)
        for outcome in outcomes
        for repeat, predictions in enumerate(outcome.seeds)
        for prediction in predictions
    )
    write_whole(run_dir / PREDICTIONS, json_lines(rows))


def read_outcomes(run_dir: Path) -> dict[str, Outcome]:
    """By task."""
    if not (file := run_dir / PREDICTIONS).exists():
        raise UserError(
            f"{run_dir}: no {PREDICTIONS}: name the run_dir of a finished fine-tuning or evaluation"
        )
    tasks: dict[tuple[str, str], dict[str, list[Prediction]]] = {}
    for record in read_records(file, ()):
        row = _prediction(record)
        repeats = tasks.setdefault((record.text("task"), record.text("metric")), {})
        repeats.setdefault(record.text("repeat"), []).append(row)
    outcomes = {task: Outcome(task, metric, [*seeds.values()]) for (task, metric), seeds in tasks.items()}
    if not all(same_examples(o.seeds[0], rows) for o in outcomes.values() for rows in o.seeds):
        raise UserError(f"{file}: a task's repeats have different examples, so lines are missing")
    return outcomes


def same_examples(ours: Iterable[Any], theirs: Iterable[Any]) -> bool:
    """For predictions, or anything else that has a `group` and a `gold`."""
    return [(row.group, row.gold) for row in ours] == [(row.group, row.gold) for row in theirs]


def _prediction(record: Record) -> Prediction:
    record.check_version(FORMAT_VERSION)
    try:
        answers = [record.fields[name] for name in ("gold", "predicted")]
        gold, predicted = (a if isinstance(a, str) else tuple((s, e, k) for s, e, k in a) for a in answers)
    except (KeyError, TypeError, ValueError) as error:
        raise record.error("not a prediction with gold and predicted answers") from error
    return Prediction(record.text("id"), record.text("group"), gold, predicted, record.get("details") or {})
