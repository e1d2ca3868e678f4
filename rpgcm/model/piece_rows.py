"""What a model of pieces needs to know of a padded batch's values, which a loader can work out ahead.

Shapes: B sequences, L padded length, T real positions, U distinct tokens.
"""

from dataclasses import dataclass
from typing import Self

from lightning_utilities import apply_to_collection
from torch import Tensor

from rpgcm.model.config import RpgcmConfig
from rpgcm.model.kernels import pad_rows
from rpgcm.model.pooling import Pooling
from rpgcm.tokenization.vocabulary import FIRST_BYTE


@dataclass
class PieceRows:
    lengths: list[int]  # of the sequences
    positions: Tensor  # [T]
    positions_needed: int
    tokens: Tensor  # [U]
    token_places: Tensor  # [T] among `tokens`
    pooling: Pooling | None

    @classmethod
    def of(cls, config: RpgcmConfig, starts: Tensor, ids: Tensor, real: Tensor, rounded: bool) -> Self:
        """`ids` and `real` are [B, L]. `starts` says of each token whether it begins a character."""
        counted = real
        if config.position_unit == "character":
            # A window may begin inside a character, whose stray pieces are no part of the [CLS] before them.
            counted = real & (starts[ids] | (ids < FIRST_BYTE).roll(1, 1))
        positions, lengths = (counted.cumsum(1) - 1).clamp(min=0)[real], real.sum(1).tolist()
        tokens, token_places = ids[real].unique(return_inverse=True)
        return cls(
            lengths=lengths,
            positions=positions,
            positions_needed=int(positions.max()) + 1,
            tokens=pad_rows(tokens),
            token_places=token_places,
            pooling=Pooling.of(positions, lengths, rounded) if config.pool_pieces else None,
        )

    def pin_memory(self) -> Self:
        """The DataLoader calls this. By itself it does not look inside a dataclass."""
        return apply_to_collection(self, Tensor, Tensor.pin_memory)
