"""Examples as rows of tokens, and the model's outputs as predictions. Long texts are windowed, not cut."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any, cast

import numpy as np
import torch

from rpgcm.rows import Row, RowMaker, Tokens
from rpgcm.tasks.tags import tag_set, to_spans, to_tags
from rpgcm.tasks.task import Example
from rpgcm.tasks.windows import Window, cut_windows
from runkit.errors import UserError
from runkit.predictions import Answer, Prediction
from runkit.train.items import Batch, Items, Probabilities

MAX_WINDOWS = 64  # of a text that gets one answer, since they all go through the model at once
_LEAST_ROOM = 8  # tokens that a query must leave for the text


class TaskItems(Items):
    def __init__(
        self, examples: Sequence[Example], classes: Sequence[str], maker: RowMaker, length: int
    ) -> None:
        self.examples, self.classes, self.maker, self.length = examples, classes, maker, length
        self.windowed = 0  # examples
        self._rows: list[list[Row]] = []  # of each item
        self._tokens = self._unknown = 0

    @property
    def unknown_share(self) -> float:
        """Of the texts' tokens."""
        return self._unknown / max(self._tokens, 1)

    def _windows(self, example: Example, text: Tokens, beside: int) -> list[Window]:
        room = self.length - beside
        if len(text.ids) > room and room < max(_LEAST_ROOM, np.diff(text.edges).max(initial=0)):
            raise UserError(
                f"{example.place}: {beside} tokens go into every row beside the text, which leaves it "
                f"too little of batch.length={self.length}: raise that, or shorten the question or option"
            )
        windows = cut_windows(text.edges, room)
        self.windowed += len(windows) > 1
        self._tokens += len(text.ids)
        self._unknown += int((text.ids == self.maker.tokenizer.unk_token_id).sum())
        return windows

    def _measure(self, targets: Sequence[int]) -> None:
        widths = [
            max(sum(map(len, row)) + self.maker.overhead(len(row)) for row in rows) for rows in self._rows
        ]
        self.rows, self.widths, self.targets = (
            np.array(values, np.int64) for values in ([*map(len, self._rows)], widths, targets)
        )

    def _pad(self, numbers: Sequence[int]) -> Batch:
        return self.maker.pad([row for number in numbers for row in self._rows[number]])

    def _likeliest(self, number: int, shares: Probabilities) -> Prediction:
        ranked = np.argsort(-shares, kind="stable")[:10]
        likeliest = {self.classes[index]: round(float(shares[index]), 4) for index in ranked}
        return self._prediction(number, next(iter(likeliest)), probabilities=likeliest)

    def _prediction(self, number: int, predicted: Answer, **details: Any) -> Prediction:
        example = self.examples[number]
        return Prediction(
            str(number), example.group, example.gold, predicted, {"place": example.place, **details}
        )


class WholeTexts(TaskItems):
    """An item is an example: a row for each window, or for each option and window.

    `batch["slots"]` gives each row's item, or its place in a grid of items by options.
    """

    def __init__(
        self, examples: Sequence[Example], classes: Sequence[str], maker: RowMaker, length: int
    ) -> None:
        super().__init__(examples, classes, maker, length)
        tokens = maker.tokenize(text for example in examples for text in (example.text, *_queries(example)))
        for example in examples:
            text = tokens[example.text]
            queries: list[Row] = [(tokens[query].ids,) for query in _queries(example)]
            queries = queries or [()]
            beside = maker.overhead(len(queries[0]) + 1) + max(sum(map(len, query)) for query in queries)
            if len(windows := self._windows(example, text, beside)) > MAX_WINDOWS:
                raise UserError(
                    f"{example.place}: the text takes {len(windows):,} windows of batch.length={length}, "
                    f"and the limit is {MAX_WINDOWS}: divide it, or raise batch.length"
                )
            parts = [text.ids[text.edges[window.start] : text.edges[window.stop]] for window in windows]
            self._rows.append([(*query, part) for query in queries for part in parts])
        self._measure([1] * len(examples))
        self._ids = {name: index for index, name in enumerate(classes)}

    def collate(self, numbers: Sequence[int]) -> Batch:
        options = [len(self.examples[number].options) or 1 for number in numbers]
        slots = [
            np.repeat(place * max(options) + np.arange(count), self.rows[number] // count)
            for place, (number, count) in enumerate(zip(numbers, options, strict=True))
        ]
        return self._pad(numbers) | {
            "slots": torch.from_numpy(np.concatenate(slots)),
            "options": max(options),
            "targets": torch.tensor([self._ids[cast(str, self.examples[number].gold)] for number in numbers]),
        }

    def predictions(self, outputs: Mapping[int, Probabilities]) -> list[Prediction]:
        return [
            self._likeliest(number, outputs[number][0, : len(example.options) or None])
            for number, example in enumerate(self.examples)
        ]


class Characters(TaskItems):
    """An item is one window. Its targets are the characters of its core, each read at its first piece."""

    def __init__(
        self, examples: Sequence[Example], classes: Sequence[str], maker: RowMaker, length: int
    ) -> None:
        super().__init__(examples, classes, maker, length)
        ids = {name: index for index, name in enumerate(classes)}
        single = not any(name.startswith("B-") for name in classes)
        self._owners, self._firsts, self._tags = [], [], []
        for number, example in enumerate(examples):
            text = maker.by_character(example.text)
            tags = to_tags(cast(Any, example.gold), len(example.text), single)
            for start, core_start, core_stop, stop in self._windows(example, text, maker.overhead(1)):
                self._owners.append(number)
                self._rows.append([(text.ids[text.edges[start] : text.edges[stop]],)])
                self._firsts.append(text.edges[core_start:core_stop] - text.edges[start] + maker.lead)
                self._tags.append(np.array([ids[tag] for tag in tags[core_start:core_stop]], np.int16))
        self._measure([*map(len, self._tags)])

    def collate(self, numbers: Sequence[int]) -> Batch:
        width = int(self.widths[list(numbers)].max())
        firsts = [self._firsts[number] + place * width for place, number in enumerate(numbers)]
        return self._pad(numbers) | {
            "firsts": torch.from_numpy(np.concatenate(firsts)).long(),
            "targets": torch.from_numpy(np.concatenate([self._tags[number] for number in numbers])).long(),
        }

    def predictions(self, outputs: Mapping[int, Probabilities]) -> list[Prediction]:
        return [
            self._prediction(number, to_spans(self.classes[index] for index in shares.argmax(-1)))
            for number, shares in enumerate(self.by_example(outputs))
        ]

    def by_example(self, outputs: Mapping[int, Probabilities]) -> list[Probabilities]:
        """[characters, classes] for each example, joined from its windows."""
        parts: list[list[Probabilities]] = [[] for _ in self.examples]
        for item, number in enumerate(self._owners):
            parts[number].append(outputs[item])
        return [np.concatenate(windows) for windows in parts]


class Positions(TaskItems):
    """An item is one character of an example, in the window whose core holds it."""

    def __init__(
        self, examples: Sequence[Example], classes: Sequence[str], maker: RowMaker, length: int
    ) -> None:
        super().__init__(examples, classes, maker, length)
        self._ids, self._firsts = {name: index for index, name in enumerate(classes)}, []
        for example in examples:
            text = maker.by_character(example.text)
            windows = self._windows(example, text, maker.overhead(1))
            start, _, _, stop = next(window for window in windows if example.position < window.core_stop)
            self._rows.append([(text.ids[text.edges[start] : text.edges[stop]],)])
            self._firsts.append(int(text.edges[example.position] - text.edges[start]) + maker.lead)
        self._measure([1] * len(examples))

    def collate(self, numbers: Sequence[int]) -> Batch:
        width, examples = int(self.widths[list(numbers)].max()), [self.examples[number] for number in numbers]
        written = torch.zeros(len(numbers), len(self.classes), dtype=torch.bool)
        for row, example in zip(written, examples, strict=True):
            if (index := self._ids.get(example.text[example.position])) is not None:
                row[index] = True
        return self._pad(numbers) | {
            "firsts": torch.tensor(
                [self._firsts[number] + place * width for place, number in enumerate(numbers)]
            ),
            "written": written,
            # Only a scored example can have an answer that is no class, and scoring reads no target.
            "targets": torch.tensor([self._ids.get(cast(str, example.gold), 0) for example in examples]),
        }

    def predictions(self, outputs: Mapping[int, Probabilities]) -> list[Prediction]:
        return [self._likeliest(number, outputs[number][0]) for number in range(len(self.examples))]


def head_classes(head: str, labels: Sequence[str]) -> list[str]:
    """What the network chooses among, given the task's labels."""
    if head == "choices":
        return list(ascii_uppercase)
    return list(labels) if head in ("classes", "loan") else tag_set(labels, single=head == "marks")


def encode(
    examples: Sequence[Example], head: str, labels: Sequence[str], maker: RowMaker, length: int
) -> TaskItems:
    kind = {"classes": WholeTexts, "choices": WholeTexts, "loan": Positions}.get(head, Characters)
    return kind(examples, head_classes(head, labels), maker, length)


def _queries(example: Example) -> list[str]:
    if example.options:
        return [f"{example.query}：{option}" if example.query else option for option in example.options]
    return [example.query] if example.query else []
