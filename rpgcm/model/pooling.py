"""One position for each character: the mean of its pieces."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Self

import torch
from torch import Tensor

from rpgcm.model.kernels import pad_rows


@dataclass
class Pooling:
    """Between the T pieces of a packed batch and its C characters. A character's pieces share a position."""

    owners: Tensor  # [T]
    firsts: Tensor  # [C]
    shares: Tensor  # [T]
    lengths: list[int]  # of the sequences, in characters

    @classmethod
    def of(cls, positions: Tensor, lengths: list[int], rounded: bool) -> Self:
        """`rounded` adds one more sequence, which nothing reads, so that C takes few different values."""
        edges = positions.new_tensor(list(accumulate(lengths, initial=0)))
        leads = torch.ones(len(positions) + 1, dtype=torch.bool, device=edges.device)
        leads[1:-1] = positions.diff() != 0
        owners = leads.index_fill_(0, edges, True).cumsum(0) - 1
        bounds = leads.nonzero()[:, 0]
        firsts = pad_rows(bounds[:-1]) if rounded else bounds[:-1]
        pooled = [*owners[edges].diff().tolist(), len(firsts) + 1 - len(bounds)]
        return cls(owners[:-1], firsts, bounds.diff().reciprocal()[owners[:-1]], pooled)

    def mean(self, pieces: Tensor) -> Tensor:
        """[T, ...] -> [C, ...]."""
        shares = self.shares.to(pieces.dtype).view(-1, *[1] * (pieces.dim() - 1))
        return pieces.new_zeros(len(self.firsts), *pieces.shape[1:]).index_add(
            0, self.owners, pieces * shares
        )

    def spread(self, characters: Tensor) -> Tensor:
        """[C, ...] -> [T, ...]: each piece gets its character's."""
        return characters.index_select(0, self.owners)
