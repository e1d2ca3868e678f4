"""Examples, and their packing into one flat batch with no padding between them.

The loader works out here all that depends on the text, so that a training step never waits for its device.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from lightning_utilities import apply_to_collection
from torch import Tensor

from rpgcm.model.composed.inputs import DistinctCharacters, distinct_characters
from rpgcm.model.composed.lexicon import CharacterLexicon
from rpgcm.model.embeddings import DistinctPieces, distinct_pieces
from rpgcm.model.kernels import ROUNDING
from rpgcm.model.lexicon import Lexicon
from rpgcm.model.packing import Packed
from rpgcm.model.pooling import Pooling
from rpgcm.pretrain.sampling import ClassSample
from rpgcm.tokenization.vocabulary import PAD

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
class CharacterPlan:
    """For the default model. The head's classes are the first of `distinct`."""

    distinct: DistinctCharacters
    places: Tensor  # in `distinct`, of the T positions, the loans' candidates and the masked characters
    sample: ClassSample | None  # None scores every class


@dataclass
class PiecePlan:
    """For a model whose tokens are pieces."""

    distinct: DistinctPieces
    places: Tensor  # in `distinct`, of the T positions and the pieces of the loans' candidates
    owners: Tensor  # the candidate that each of those pieces belongs to
    pooling: Pooling | None


@dataclass
class Batch:
    packed: Packed
    where: dict[str, Tensor]  # task -> [n] indices into the packed positions
    # task -> [n]; for "loan", [n, candidates, pieces] token ids, the original first
    labels: dict[str, Tensor]
    characters: int
    positions: int  # without the filler
    layer_lengths: list[int]  # the positions of each real sequence that the layers work on
    plan: Any  # of the model's kind

    def pin_memory(self) -> "Batch":
        """The DataLoader calls this. By itself it does not look inside a dataclass."""
        return apply_to_collection(self, Tensor, Tensor.pin_memory)


@dataclass(frozen=True)
class Collator:
    lexicon: Lexicon
    pool_pieces: bool

    def __call__(self, examples: Sequence[Example], sample: ClassSample | None = None) -> Batch:
        offsets = np.cumsum([0, *(len(example.inputs) for example in examples)])
        filler = int(-offsets[-1] % ROUNDING)  # one more sequence, which nothing reads
        where, labels = _targets(examples, offsets)
        positions = _join([*(example.positions for example in examples), np.zeros(filler, int)])
        lengths = [length for example in examples for length in example.lengths]
        packed = Packed(
            inputs=_join([*(example.inputs for example in examples), np.zeros((filler, 3), int)]),
            positions=positions,
            token_types=torch.zeros_like(positions),
            lengths=[*lengths, filler],
        )
        plan: CharacterPlan | PiecePlan
        if isinstance(self.lexicon, CharacterLexicon):
            rowless = np.concatenate([example.rowless for example in examples])
            plan = _plan_characters(self.lexicon, packed, labels, rowless, sample)
        else:
            plan = self._plan_pieces(packed, labels["loan"])
            lengths = plan.pooling.lengths[: len(lengths)] if plan.pooling else lengths
        characters = sum(example.characters for example in examples)
        return Batch(packed, where, labels, characters, int(offsets[-1]), lengths, plan)

    def _plan_pieces(self, packed: Packed, loans: Tensor) -> PiecePlan:
        candidates = loans.flatten(0, 1)
        owners, slots = (candidates != PAD).nonzero(as_tuple=True)
        pieces = torch.from_numpy(self.lexicon.inputs)[candidates[owners, slots]]
        pooling = Pooling.of(packed.positions, packed.lengths, rounded=True) if self.pool_pieces else None
        return PiecePlan(*distinct_pieces(torch.cat([packed.inputs, pieces])), owners, pooling)


def _targets(examples: Sequence[Example], offsets: np.ndarray) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    where, labels = {}, {}
    for task in TASKS:
        found = [(e.targets[task], at) for e, at in zip(examples, offsets, strict=False) if task in e.targets]
        nothing = np.zeros((0, 1, 1) if task == "loan" else 0, int)
        where[task] = _join([indices + at for (indices, _), at in found] or [np.zeros(0, int)])
        labels[task] = _join([values for (_, values), _ in found] or [nothing])
    return where, labels


def _plan_characters(
    lexicon: CharacterLexicon,
    packed: Packed,
    labels: dict[str, Tensor],
    rowless: np.ndarray,
    sample: ClassSample | None,
) -> CharacterPlan:
    head = lexicon.inputs[sample.classes.numpy() if sample else slice(lexicon.vocabulary.num_classes)]
    answers = torch.cat([labels["loan"][..., 0].flatten(), labels["character"]]).numpy()
    inputs = np.concatenate([head, packed.inputs.numpy(), lexicon.inputs[answers]])
    rowless = np.pad(rowless, (len(head), len(inputs) - len(head) - len(rowless)))
    distinct, places = distinct_characters(lexicon, inputs, rowless)
    return CharacterPlan(distinct, places[len(head) :], sample)


def _join(arrays: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.concatenate(arrays)).long()
