"""Ways to join a position's piece, glyph and pinyin embeddings.

Shapes: N positions or distinct inputs, M modalities, D hidden size, R fusion rank.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rpgcm.model.config import RpgcmConfig


class DynamicFusion(nn.Module):
    """Dynamic interpolation: weights are a softmax over the bilinear scores (U_i h) . (V_i e_i)."""

    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__()
        rank = config.fusion_rank
        self.query = nn.Linear(config.hidden_size, len(config.modalities) * rank, bias=False)
        self.keys = nn.ModuleList(nn.Linear(config.hidden_size, rank, bias=False) for _ in config.modalities)

    def forward(self, state: Tensor, features: Tensor, rows: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Fuse `features[rows]` [N, M, D] in the light of `state` [N, D]. Returns [N, D] and weights [N, M].

        The sum is scaled by M, so that equal weights give the plain sum of the embeddings.
        """
        # Embeddings are about 25 times smaller than hidden states. Unit scale keeps the scores in range.
        keys = torch.stack(
            [key(f) for key, f in zip(self.keys, _unit(features).unbind(1), strict=True)], dim=1
        )
        if rows is not None:
            keys, features = keys.index_select(0, rows), features.index_select(0, rows)
        # A mean: scaled by the root of the rank, as attention is, the weights saturate early in training.
        scores = (self.query(_unit(state)).view_as(keys) * keys).mean(-1)
        weights = scores.softmax(-1, dtype=features.dtype)
        return (len(self.keys) * weights[..., None] * features).sum(1), weights


class InputFusion(nn.Module):
    """The fusion below the first layer, where the piece embedding stands in for a hidden state."""

    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__()
        size, modalities = config.hidden_size, len(config.modalities)
        self.dynamic = DynamicFusion(config) if config.fusion == "dynamic" and modalities > 1 else None
        self.concat = (
            nn.Linear(modalities * size, size) if config.fusion == "concat" and modalities > 1 else None
        )

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor | None]:
        if self.dynamic is not None:
            return self.dynamic(features[:, 0], features)
        if self.concat is not None:
            return self.concat(features.flatten(1)).to(features.dtype), None
        return features.sum(1), None


class ContextFusion(nn.Module):
    """Fusion between two layers, where the weights depend on context. Its gate starts closed."""

    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__()
        self.dynamic = DynamicFusion(config)
        self.gate = nn.Parameter(torch.zeros(config.hidden_size))

    def forward(self, hidden: Tensor, features: Tensor, rows: Tensor | None) -> tuple[Tensor, Tensor]:
        fused, weights = self.dynamic(hidden, features, rows)
        return hidden + self.gate * _unit(fused), weights


def _unit(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], eps=1e-8)
