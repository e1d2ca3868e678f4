"""Batches for training and validation. Each is a pure function of its index, so no loader state is saved."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from torch.utils.data import Dataset

from rpgcm.hanzi.readings import simplified
from rpgcm.hanzi.strokes import is_han
from rpgcm.pretrain.batch import Batch, Collator, Example
from rpgcm.pretrain.corpus import CODE_POINT, Corpus
from rpgcm.pretrain.loans import LoanExamples
from rpgcm.pretrain.masking import Masker, Masking, Role
from rpgcm.pretrain.rows import Rows, TrainingRows, shortened
from rpgcm.pretrain.sampling import ClassSampler
from rpgcm.tokenization.vocabulary import FIRST_CHARACTER, Vocabulary

# Every run is validated on the same masks, whatever its own seed and masking.
_VALIDATION_MASKING = Masking(rate=0.15, word=0, character=1, piece=0, cross_rate=0)
_VALIDATION_SEED = 0
_LOANS_PER_BATCH = 32

KINDS = ("common", "rare", "traditional")  # validation scores them apart
_COMMON = 1000


@dataclass
class TrainingBatches(Dataset[Batch]):
    """Batch b holds samples b * size up to (b + 1) * size. A sample is a masked row and its loans."""

    rows: TrainingRows
    masker: Masker
    collate: Collator
    loans: LoanExamples
    loans_per_row: float
    size: int
    step_rows: int  # samples in an optimizer step
    classes: ClassSampler | None
    short_steps: int  # the first steps, in which documents are cut into parts of `short_length`
    short_length: int

    def __getitem__(self, index: int) -> Batch:
        first = index * self.size
        examples = [example for sample in range(first, first + self.size) for example in self.sample(sample)]
        return self.collate(examples, self.classes(first // self.step_rows) if self.classes else None)

    def sample(self, sample: int) -> list[Example]:
        rng = np.random.default_rng([self.rows.seed, sample])
        text = self.rows[sample]
        if sample < self.short_steps * self.step_rows:
            text = shortened(text, self.short_length)
        row = self.masker(text, rng)
        count = ceil((sample + 1) * self.loans_per_row) - ceil(sample * self.loans_per_row)
        chosen = rng.integers(len(self.loans.train), size=count)
        return [row, *(self.loans.example(self.loans.train[i], rng) for i in chosen)]


class ValidationBatches(Dataset[Batch]):
    """Up to `limit` evenly spaced held-out rows with 15% of their characters masked.

    Held-out loans follow twice: as they are written, and with the loan character masked.
    """

    def __init__(
        self,
        corpus: Corpus,
        masker: Masker,
        collate: Collator,
        loans: LoanExamples,
        length: int,
        size: int,
        limit: int,
    ) -> None:
        self.rows = Rows([corpus.stream("heldout", name) for name in corpus.categories], length)
        self.masker = Masker(masker.lexicon, _VALIDATION_MASKING, divisible=0, piece_limit=masker.piece_limit)
        self.collate, self.loans = collate, loans
        self.chosen = _spread(len(self.rows), limit)
        self.row_batches = _chunks(self.chosen, size)
        self.loan_batches = _chunks(_spread(len(loans.heldout), 4 * limit), _LOANS_PER_BATCH)

    def __len__(self) -> int:
        return len(self.row_batches) + 2 * len(self.loan_batches)

    def __getitem__(self, index: int) -> Batch:
        if index < len(self.row_batches):
            return self.collate([self.example(row) for row in self.row_batches[index]])
        masked, index = divmod(index - len(self.row_batches), len(self.loan_batches))
        loans = self.loans
        return self.collate(
            [loans.example(loans.heldout[i], _rng(i), bool(masked)) for i in self.loan_batches[index]]
        )

    def scored(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        """A held-out row, and which of its characters are scored: the masked ones that are Han."""
        row, roles, _ = self.planned(index)
        return row, (roles == Role.CHARACTER) & _han(row)

    def planned(self, index: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        row = self.rows[index]
        return row, *self.masker.plan(row, _rng(index))

    def example(self, index: int) -> Example:
        row, roles, which = self.planned(index)
        example = self.masker.apply(row, roles, which)
        han = _han(row[roles == Role.CHARACTER])
        where, labels = example.targets["character"]
        example.targets["character"] = (where[han], labels[han])
        return example


def character_kinds(vocabulary: Vocabulary) -> list[int]:
    """For each class of the character head, its index into `KINDS`.

    A character with a simplified form is traditional. The 1,000 most frequent of the others are common.
    """
    characters = list(vocabulary.spellings)[: vocabulary.predicted]  # in order of frequency
    common = set([c for c in characters if is_han(c) and simplified(c) == c][:_COMMON])
    names = ("common" if c in common else "rare" if simplified(c) == c else "traditional" for c in characters)
    return [KINDS.index("rare")] * FIRST_CHARACTER + [*map(KINDS.index, names)]


def _han(row: np.ndarray) -> np.ndarray:
    return np.array([is_han(chr(point)) for point in row & CODE_POINT], dtype=bool)


def _rng(index: int) -> np.random.Generator:
    return np.random.default_rng([_VALIDATION_SEED, index])


def _spread(total: int, limit: int) -> list[int]:
    return [index * total // min(total, limit) for index in range(min(total, limit))]


def _chunks(items: list[int], size: int) -> list[list[int]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
