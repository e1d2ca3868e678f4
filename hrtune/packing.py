"""Tokenized conversations, and the micro-batches in which they lie end to end with no padding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils.data import Dataset

from closeread.chat import ChatFormat
from hrtune.instructions import Conversation
from runkit.errors import UserError

Batch = dict[str, Any]
_CHARACTERS_PER_TOKEN = 128  # more than any token has, so a longer text need not be tokenized to be too long


@dataclass(frozen=True)
class Encoded:
    ids: NDArray[np.int32]
    targets: NDArray[np.bool_]  # the tokens of the replies, with those that end them


def encode(
    conversations: Sequence[Conversation], chat: ChatFormat, length: int
) -> tuple[list[Encoded], list[str]]:
    """Those that fit in `length` tokens, and the places of the others. None is cut."""
    encoded, too_long = [], []
    for conversation in conversations:
        ids: list[int] = []
        if sum(len(content) for _, content in conversation.turns) <= length * _CHARACTERS_PER_TOKEN:
            try:
                ids, targets = chat.with_targets(conversation.messages)
            except UserError as error:
                raise UserError(f"{conversation.place}: {error}") from error
        if 0 < len(ids) <= length:
            encoded.append(Encoded(np.array(ids, np.int32), np.array(targets)))
        else:
            too_long.append(conversation.place)
    return encoded, too_long


def pack(examples: Sequence[Encoded]) -> Batch:
    """Position `predicting[i]` is to predict `labels[i]`. A last token predicts nothing, and is left out."""
    predicting = np.flatnonzero(np.concatenate([example.targets[1:] for example in examples]))
    tensors = {
        "ids": np.concatenate([example.ids[:-1] for example in examples]),
        "positions": np.concatenate([np.arange(len(example.ids) - 1) for example in examples]),
        "predicting": predicting,
        "labels": np.concatenate([example.ids[1:] for example in examples])[predicting],
        "ends": np.cumsum([example.targets.sum() for example in examples]) - 1,  # each one's last label
    }
    batch: Batch = {name: torch.from_numpy(values).long() for name, values in tensors.items()}
    return batch | {"lengths": [len(example.ids) - 1 for example in examples]}


class TrainingBatches(Dataset[Batch]):
    """Micro-batch i of an endless run through shuffled epochs.

    A step has the same examples in however many `parts` it is taken, and they are dealt so that the parts are
    about equally long. "share" is the step's targets over its parts: the loss's divisor.
    """

    def __init__(self, examples: Sequence[Encoded], step_size: int, parts: int, seed: int) -> None:
        self.examples, self.step_size, self.parts, self.seed = examples, step_size, parts, seed

    def __getitem__(self, index: int) -> Batch:
        step, part = divmod(index, self.parts)
        hands = self.deal(step)
        targets = sum(int(example.targets.sum()) for hand in hands for example in hand)
        return pack(hands[part]) | {"share": targets / self.parts}

    def deal(self, step: int) -> list[list[Encoded]]:
        count, first = len(self.examples), step * self.step_size
        places = (divmod(number, count) for number in range(first, first + self.step_size))
        chosen = [self.examples[_order(count, self.seed, epoch)[place]] for epoch, place in places]
        hands: list[list[Encoded]] = [[] for _ in range(self.parts)]
        sizes = [0] * self.parts
        for example in sorted(chosen, key=lambda example: -len(example.ids)):
            hands[lightest := sizes.index(min(sizes))].append(example)
            sizes[lightest] += len(example.ids)
        return hands

    def sizes(self, steps: int) -> Iterator[int]:
        """The tokens of each micro-batch."""
        return (sum(len(e.ids) for e in hand) for step in range(steps) for hand in self.deal(step))


class ValidationBatches(Dataset[Batch]):
    """Every example once, in batches of at most `tokens`, unless one alone is longer."""

    def __init__(self, examples: Sequence[Encoded], tokens: int) -> None:
        self._batches: list[list[Encoded]] = []
        size = tokens
        for example in examples:
            if (size := size + len(example.ids)) > tokens:
                self._batches.append([])
                size = len(example.ids)
            self._batches[-1].append(example)

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, index: int) -> Batch:
        return pack(self._batches[index])


def fitting_batches(
    examples: Sequence[Encoded], *, step_size: int, steps: int, ranks: int, tokens: int, seed: int
) -> TrainingBatches:
    """With the fewest parts that keep every micro-batch within `tokens`, or the longest example."""
    limit = max(tokens, *(len(example.ids) for example in examples))
    for parts in range(ranks, step_size + 1, ranks):
        batches = TrainingBatches(examples, step_size, parts, seed)
        if all(size <= limit for size in batches.sizes(steps)):
            break
    return batches


@lru_cache(maxsize=2)
def _order(count: int, seed: int, epoch: int) -> NDArray[np.int64]:
    return np.random.default_rng([seed, epoch]).permutation(count)
