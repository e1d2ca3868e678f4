"""Examples, and their packing into one flat batch with no padding between them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from lightning_utilities import apply_to_collection
from torch import Tensor

from rpgcm.model.kernels import ROUNDING
from rpgcm.model.packing import Packed

TASKS = ("character", "piece", "pinyin", "glyph", "loan")


@dataclass
class Example:
    """One or more sequences, T positions in all."""

    inputs: np.ndarray  # [T, 3] piece, glyph and reading ids
    positions: np.ndarray  # [T]
    lengths: list[int]
    targets: dict[str, tuple[np.ndarray, np.ndarray]]  # task -> indices into T, and their labels
    characters: int
    rowless: np.ndarray  # [T] whether a character goes without its own row


@dataclass
class Batch:
    packed: Packed
    where: dict[str, Tensor]  # task -> [n] indices into the packed positions
    labels: dict[
        str, Tensor
    ]  # task -> [n]; for "loan", [n, candidates, pieces] token ids, the original first
    characters: int
    positions: int  # without the filler
    character_lengths: list[int]  # of the sequences, with [CLS] and [SEP] and without the filler
    rowless: Tensor  # [T]

    def layer_lengths(self, pooled: bool) -> list[int]:
        """The positions of each real sequence that the layers work on."""
        return self.character_lengths if pooled else self.packed.lengths[:-1]

    def pin_memory(self) -> "Batch":
        """The DataLoader calls this. By itself it does not look inside a dataclass."""
        return apply_to_collection(self, Tensor, Tensor.pin_memory)


def collate(examples: Sequence[Example]) -> Batch:
    offsets = np.cumsum([0, *(len(example.inputs) for example in examples)])
    filler = int(-offsets[-1] % ROUNDING)  # one more sequence, which nothing reads
    where, labels = {}, {}
    for task in TASKS:
        found = [(e.targets[task], at) for e, at in zip(examples, offsets, strict=False) if task in e.targets]
        nothing = [np.zeros(0, int)]
        where[task] = _join([indices + at for (indices, _), at in found] or nothing)
        labels[task] = _join([values for (_, values), _ in found] or nothing)
    positions = _join([*(example.positions for example in examples), np.zeros(filler, int)])
    packed = Packed(
        inputs=_join([*(example.inputs for example in examples), np.zeros((filler, 3), int)]),
        positions=positions,
        token_types=torch.zeros_like(positions),
        lengths=[*(length for example in examples for length in example.lengths), filler],
    )
    lengths = (positions[np.cumsum(packed.lengths[:-1]) - 1] + 1).tolist()
    characters = sum(example.characters for example in examples)
    rowless = _join([*(example.rowless for example in examples), np.zeros(filler, bool)]).bool()
    return Batch(packed, where, labels, characters, int(offsets[-1]), lengths, rowless)


def _join(arrays: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.concatenate(arrays)).long()
