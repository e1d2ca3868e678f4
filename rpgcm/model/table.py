"""An encoder whose inputs are the rows of a fixed table, so that its outputs can be cached."""

from typing import Self

import torch
from torch import Tensor, nn

from rpgcm.model.kernels import ROUNDING, pad_rows


class TableEncoder(nn.Module):
    """Without gradients, it encodes each row once for good."""

    def __init__(self, rows: int, width: int) -> None:
        super().__init__()
        self.rows, self.width = rows, width
        self._cache: tuple[object, Tensor, Tensor] | None = None  # weights' identity, outputs, rows filled

    def encode(self, ids: Tensor) -> Tensor:
        """[N] row ids -> [N, width]."""
        raise NotImplementedError

    def forward(self, ids: Tensor) -> Tensor:
        # Sharded ranks must make the same calls, and each rank's cache would be missing other rows.
        ranks = torch.distributed.is_available() and torch.distributed.is_initialized()
        if (torch.is_grad_enabled() or ranks) and any(p.requires_grad for p in self.parameters()):
            self._cache = None
            return self.encode(pad_rows(ids))[: len(ids)]
        return self._cached(ids)

    def train(self, mode: bool = True) -> Self:
        # A fused optimizer changes weights in ways that `_cached` cannot see.
        if any(p.requires_grad for p in self.parameters()) and mode != self.training:
            self._cache = None
        return super().train(mode)

    def _cached(self, ids: Tensor) -> Tensor:
        weights = list(self.parameters())
        # Not their addresses: sharded weights are gathered to a new one for every batch.
        identity = [(id(p), p.dtype, ids.device, 0 if p.is_inference() else p._version) for p in weights]
        # A table made in inference mode could not be used in a later training step.
        full_precision = torch.autocast("cuda" if ids.is_cuda else "cpu", enabled=False)
        with torch.inference_mode(False), torch.no_grad(), full_precision:
            if self._cache is None or self._cache[0] != identity:
                table = torch.empty(self.rows, self.width, dtype=weights[0].dtype, device=ids.device)
                self._cache = identity, table, torch.zeros(self.rows, dtype=torch.bool)
            _, table, filled = self._cache
            # To ask a GPU which rows it needs is to wait for it, and it soon has them all.
            missing = ids[~filled[ids]].unique() if ids.is_cpu else (~filled).nonzero()[:, 0]
            # One shape and one precision, so that a row does not depend on the batch that first needed it.
            # The room that this leaves goes to the first rows still empty, which are the commonest.
            if room := -len(missing) % ROUNDING:
                missing = torch.cat([missing, (~filled).index_fill(0, missing, False).nonzero()[:room, 0]])
            for chunk in pad_rows(missing).view(-1, ROUNDING):
                table[chunk], filled[chunk] = self.encode(chunk.to(ids.device)), True
        return table[ids]
