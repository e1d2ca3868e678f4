"""A labelled data set as batches: shuffled for training, and sorted by length for scoring."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch.utils.data import Dataset

from runkit.predictions import Prediction

Batch = dict[str, Any]
Probabilities = NDArray[np.float32]  # [an item's targets, classes]

# Items are sorted by length within pools of this many steps, so that a batch is little padding.
_POOL_STEPS = 32


class Items(ABC):
    """Encoded examples. An item is some rows of tokens that go through the model together."""

    rows: NDArray[np.int64]  # of each item
    widths: NDArray[np.int64]  # each item's longest row, in tokens
    targets: NDArray[np.int64]  # how many each item has

    def __len__(self) -> int:
        return len(self.rows)

    @abstractmethod
    def collate(self, numbers: Sequence[int]) -> Batch:
        """The model's inputs for these items, and under "targets" their right classes, end to end."""

    @abstractmethod
    def predictions(self, outputs: Mapping[int, Probabilities]) -> list[Prediction]:
        """One for each example, given every item's output by its number."""

    def batch(self, numbers: Sequence[int]) -> Batch:
        return self.collate(numbers) | {"sizes": {number: int(self.targets[number]) for number in numbers}}

    def most_at_once(self, step: int, tokens: int) -> int:
        """The most items that divide `step` and never pad to more than `tokens`, or else one."""
        refills = np.full(step, np.median(self.rows))
        worst = np.sort(np.concatenate([self.rows, refills]))[::-1][:step].cumsum() * self.widths.max()
        return max(n for n in range(1, step + 1) if step % n == 0 and (n == 1 or worst[n - 1] <= tokens))


class ShuffledBatches(Dataset[Batch]):
    """Micro-batch i of an endless run. A step's items do not depend on how the step is divided.

    An epoch shows every item, and fills its last step with a few again: none with more rows than most have.
    """

    def __init__(self, items: Items, step_size: int, micro_size: int, seed: int) -> None:
        self.items, self.step_size, self.micro_size, self.seed = items, step_size, micro_size, seed
        self.steps_per_epoch = -(-len(items) // step_size)

    def __getitem__(self, index: int) -> Batch:
        epoch, start = divmod(index * self.micro_size, self.steps_per_epoch * self.step_size)
        order = _epoch_order(self.items, self.step_size, self.seed, epoch)
        return self.items.batch(order[start : start + self.micro_size].tolist())


@lru_cache(maxsize=1)
def _epoch_order(items: Items, step_size: int, seed: int, epoch: int) -> NDArray[np.int64]:
    generator = np.random.default_rng([seed, epoch])
    order = generator.permutation(len(items))
    refills = np.resize(order[items.rows[order] <= np.median(items.rows)], -len(items) % step_size)
    order = np.concatenate([order, refills])
    pools = np.arange(len(order)) // (_POOL_STEPS * step_size)
    steps = order[np.lexsort((items.widths[order], pools))].reshape(-1, step_size)
    return generator.permutation(steps).ravel()


class SortedBatches(Dataset[Batch]):
    """Every item once, in batches of at most `tokens` of which little is padding."""

    def __init__(self, items: Items, tokens: int) -> None:
        self.items = items
        self.numbers: list[list[int]] = []
        rows = width = 0
        for number in np.argsort(-items.widths, kind="stable").tolist():
            rows += items.rows[number]
            if not self.numbers or rows * width > tokens or items.widths[number] < 0.75 * width:
                self.numbers.append([])
                rows, width = items.rows[number], items.widths[number]
            self.numbers[-1].append(number)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: int) -> Batch:
        return self.items.batch(self.numbers[index])
