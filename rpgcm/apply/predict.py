"""Predictions for a user's unlabelled rows, from a fine-tuned model of any head or from EVERGREEN."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import torch

from closeread.questions import Question
from closeread.sources import STEM, unanswered
from rpgcm.books.characters import as_read, edges
from rpgcm.evergreen import network as evergreen
from rpgcm.evergreen.branches import Branches
from rpgcm.evergreen.data import scorable
from rpgcm.evergreen.evidence import Selector
from rpgcm.hanzi.loans import marked_loan
from rpgcm.rows import RowMaker
from rpgcm.tasks.network import Card
from rpgcm.tasks.punctuation import Punctuator, with_marks
from rpgcm.tasks.task import Example
from rpgcm.tasks.trained import TrainedModel, run
from runkit.distributed.machine import pick_accelerator
from runkit.errors import UserError
from runkit.files.names import Names
from runkit.files.records import Record
from runkit.predictions import Prediction

_ANY_ANSWER = "A"  # a batch has a place for the right one, which no model looks at
_ROWS_AT_ONCE, _CHARACTERS_AT_ONCE = 2048, 1 << 17  # among which rows of like length are batched


class Result(NamedTuple):
    """For spans and marks, the probability is that of the least certain one, or None if there are none."""

    prediction: Any
    probability: float | None


@dataclass(frozen=True)
class Columns:
    text: str = "text"
    pair: str | None = None  # the second text, for a classifier that was trained on pairs


class Predictor(Protocol):
    needed: Sequence[Names]  # the columns by which a table's header is known

    def read(self, row: Record) -> Any:
        """What the model reads of a row. It is quick, and raises the row's error if it has one."""

    def __call__(self, inputs: Sequence[Any], /) -> list[Result]: ...


def load_predictor(folder: str | Path, columns: Columns, accelerator: str = "auto") -> Predictor:
    folder = Path(folder).expanduser()
    if (folder / evergreen.CARD).exists():
        return _Evergreen(folder, accelerator)
    if (card := Card.find(folder)) is None:
        raise UserError(f"{folder}: not a fine-tuned model: name the <run_dir>/model of a fine-tuning")
    if columns.pair and card.head != "classes":
        raise UserError(f"--pair is for a classifier, and the head of {folder} is {card.head}")
    return _HEADS[card.head](folder, columns, accelerator)


def survey(predictor: Predictor, rows: Iterable[Record]) -> tuple[list[str], int]:
    """The output's columns and the number of rows. A bad row is so found before any work is done."""
    names: dict[str, None] = {}
    count = 0
    for row in rows:
        if taken := [name for name in Result._fields if name in row.fields]:
            raise row.error(f"has a column {taken[0]}, which would be written over: rename it")
        predictor.read(row)
        names |= dict.fromkeys(row.given)
        count += 1
    return [*names, *Result._fields], count


def predict_rows(predictor: Predictor, rows: Iterable[Record]) -> Iterator[dict[str, Any]]:
    """Each row as it was given, in order, with a prediction and its probability. Few are held at a time."""
    for batch in _batches(rows):
        for row, result in zip(batch, predictor(list(map(predictor.read, batch))), strict=True):
            yield dict(row.given) | result._asdict()


def _batches(rows: Iterable[Record]) -> Iterator[list[Record]]:
    batch: list[Record] = []
    size = 0
    for row in rows:
        batch.append(row)
        size += sum(len(value) for value in row.fields.values() if isinstance(value, str))
        if len(batch) == _ROWS_AT_ONCE or size >= _CHARACTERS_AT_ONCE:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Classes:
    def __init__(self, folder: Path, columns: Columns, accelerator: str) -> None:
        self.model, self.columns = TrainedModel(folder, accelerator), columns
        self.needed: Sequence[Names] = [columns.text, columns.pair] if columns.pair else [columns.text]
        if self.model.card.paired and not columns.pair:
            raise UserError(f"{folder}: was trained on pairs: name the second text's column with --pair")
        if self.model.card.paired is False and columns.pair:
            raise UserError(f"{folder}: was trained on single texts, so --pair cannot be used")

    def read(self, row: Record) -> Example:
        pair = row.text(self.columns.pair) if self.columns.pair else ""
        return Example(row.text(self.columns.text), self.model.classes[0], "", pair, place=row.place)

    def __call__(self, examples: Sequence[Example]) -> list[Result]:
        return list(map(_likeliest, self.model.predict(examples)))


class _Loans:
    """Brackets mark the loan, as in 不亦[说]乎."""

    def __init__(self, folder: Path, columns: Columns, accelerator: str) -> None:
        self.model, self.column = TrainedModel(folder, accelerator), columns.text
        self.needed: Sequence[Names] = [columns.text]

    def read(self, row: Record) -> Example:
        sentence, position = marked_loan(row, self.column)
        return Example(sentence, self.model.classes[0], "", place=row.place, position=position)

    def __call__(self, examples: Sequence[Example]) -> list[Result]:
        return list(map(_likeliest, self.model.predict(examples)))


class _Choices:
    needed: Sequence[Names] = (STEM,)

    def __init__(self, folder: Path, columns: Columns, accelerator: str) -> None:
        self.model = TrainedModel(folder, accelerator)

    def read(self, row: Record) -> Example:
        question = unanswered(row)
        return Example(question.passage, _ANY_ANSWER, "", question.stem, question.options, row.place)

    def __call__(self, examples: Sequence[Example]) -> list[Result]:
        return list(map(_likeliest, self.model.predict(examples)))


class _Evergreen:
    needed: Sequence[Names] = (STEM,)

    def __init__(self, folder: Path, accelerator: str) -> None:
        self.device = torch.device(pick_accelerator(accelerator))
        self.network = evergreen.Evergreen.load(folder).to(self.device)
        self.selector = Selector(self.network.selector, self.device)
        self.maker = RowMaker(self.network.source)

    def read(self, row: Record) -> Question:
        return scorable([replace(unanswered(row), answer=_ANY_ANSWER)], self.network.design.passage)[0]

    def __call__(self, questions: Sequence[Question]) -> list[Result]:
        items = Branches(questions, self.selector.compare(questions), self.maker, self.network.design.length)
        return list(map(_likeliest, items.predictions(run(self.network, items, self.device, torch.float32))))


class _Spans:
    def __init__(self, folder: Path, columns: Columns, accelerator: str) -> None:
        self.model, self.column = TrainedModel(folder, accelerator), columns.text
        self.needed: Sequence[Names] = [columns.text]

    def read(self, row: Record) -> str:
        return row.text(self.column, strip=False)

    def __call__(self, texts: Sequence[str]) -> list[Result]:
        results = []
        for text, spans in zip(texts, self.model.spans(list(map(as_read, texts))), strict=True):
            at = edges(text)
            found = [
                {
                    "start": at[a],
                    "stop": at[b],
                    "text": text[at[a] : at[b]],
                    "label": kind,
                    "probability": share,
                }
                for a, b, kind, share in spans
            ]
            results.append(Result(found, min((span.probability for span in spans), default=None)))
        return results


class _Marks:
    def __init__(self, folder: Path, columns: Columns, accelerator: str) -> None:
        self.punctuator, self.column = Punctuator(folder, accelerator), columns.text
        self.needed: Sequence[Names] = [columns.text]

    def read(self, row: Record) -> str:
        return row.text(self.column, strip=False)

    def __call__(self, texts: Sequence[str]) -> list[Result]:
        return [
            Result(with_marks(text, marks), min((mark.probability for mark in marks), default=None))
            for text, marks in zip(texts, self.punctuator.marks(texts), strict=True)
        ]


def _likeliest(prediction: Prediction) -> Result:
    return Result(prediction.predicted, prediction.details["probabilities"][prediction.predicted])


_HEADS: dict[str, Callable[[Path, Columns, str], Predictor]] = {
    "classes": _Classes,
    "choices": _Choices,
    "loan": _Loans,
    "spans": _Spans,
    "marks": _Marks,
}
