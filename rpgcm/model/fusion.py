"""Ways to join a position's piece, glyph and pinyin embeddings.

Shapes: N positions or distinct inputs, M modalities, D hidden size, E feature size, R fusion rank.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rpgcm.model.config import RpgcmConfig


class FusionQuery(nn.Module):
    """A linear map that is no `nn.Linear`, so that peft cannot take it for attention's "query"."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(outputs, inputs))

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight)


class DynamicFusion(nn.Module):
    """Dynamic interpolation: weights are a softmax over the bilinear scores (U_i h) . (V_i e_i)."""

    def __init__(self, config: RpgcmConfig, state_size: int) -> None:
        super().__init__()
        rank = config.fusion_rank
        self.query = FusionQuery(state_size, len(config.modalities) * rank)
        self.keys = nn.ModuleList(nn.Linear(config.feature_size, rank, bias=False) for _ in config.modalities)

    def forward(self, state: Tensor, features: Tensor, rows: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Fuse `features[rows]` [N, M, E] in the light of `state`. Returns [N, E] and weights [N, M].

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
        size, modalities = config.feature_size, len(config.modalities)
        self.dynamic = DynamicFusion(config, size) if config.fuses_dynamically else None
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
        self.dynamic = DynamicFusion(config, config.hidden_size)
        self.widen = (
            nn.Linear(config.feature_size, config.hidden_size, bias=False)
            if config.by_character
            else nn.Identity()
        )
        self.gate = nn.Parameter(torch.zeros(config.hidden_size))

    def forward(self, hidden: Tensor, features: Tensor, rows: Tensor | None) -> tuple[Tensor, Tensor]:
        fused, weights = self.dynamic(hidden, features, rows)
        return hidden + self.gate * _unit(self.widen(fused)), weights


def _unit(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], eps=1e-8)
