"""One position for each character: the mean of its pieces."""

from itertools import accumulate

import torch
from torch import Tensor

from rpgcm.model.kernels import pad_rows
from rpgcm.model.packing import Packed


class Pooling:
    """Between the T pieces of a packed batch and its C characters. A character's pieces share a position."""

    def __init__(self, packed: Packed, rounded: bool) -> None:
        """`rounded` adds one more sequence, which nothing reads, so that C takes few different values."""
        edges = packed.positions.new_tensor(list(accumulate(packed.lengths, initial=0)))
        leads = torch.ones(len(packed.positions) + 1, dtype=torch.bool, device=edges.device)
        leads[1:-1] = packed.positions.diff() != 0
        owners = leads.index_fill_(0, edges, True).cumsum(0) - 1
        bounds = leads.nonzero()[:, 0]
        self.owners = owners[:-1]  # [T]
        self.firsts = pad_rows(bounds[:-1]) if rounded else bounds[:-1]  # [C]
        self.shares = bounds.diff().reciprocal()[self.owners]
        self.lengths: list[int] = [*owners[edges].diff().tolist(), len(self.firsts) + 1 - len(bounds)]

    def mean(self, pieces: Tensor) -> Tensor:
        """[T, ...] -> [C, ...]."""
        shares = self.shares.to(pieces.dtype).view(-1, *[1] * (pieces.dim() - 1))
        return pieces.new_zeros(len(self.firsts), *pieces.shape[1:]).index_add(
            0, self.owners, pieces * shares
        )

    def spread(self, characters: Tensor) -> Tensor:
        """[C, ...] -> [T, ...]: each piece gets its character's."""
        return characters.index_select(0, self.owners)
