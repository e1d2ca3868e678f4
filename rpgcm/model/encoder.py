"""BERT's Transformer layer over packed positions, with pre-normalisation and rotary positions as options."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.modeling_layers import GradientCheckpointingLayer

from rpgcm.model.config import RpgcmConfig
from rpgcm.model.kernels import Dropout
from rpgcm.model.packing import unpack


class ResidualOutput(nn.Linear):
    """A projection into the residual stream. Under `pre_norm` its initial scale shrinks with depth."""


class QueryKeyValue(nn.Module):
    """Three maps under BERT's names, which is what peft and its like look for."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(size, size) for _ in range(3))

    def forward(self, hidden: Tensor) -> Tensor:
        return torch.cat([self.query(hidden), self.key(hidden), self.value(hidden)], dim=-1)


class Layer(GradientCheckpointingLayer):
    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.heads, self.pre_norm = config.num_attention_heads, config.pre_norm
        self.attention_dropout = config.attention_probs_dropout_prob
        self.qkv = QueryKeyValue(size) if config.by_character else nn.Linear(size, 3 * size)
        self.attention_output = ResidualOutput(size, size)
        self.attention_norm = nn.LayerNorm(size, eps=config.layer_norm_eps)
        self.up = nn.Linear(size, config.intermediate_size)
        self.down = ResidualOutput(config.intermediate_size, size)
        self.output_norm = nn.LayerNorm(size, eps=config.layer_norm_eps)
        self.dropout = Dropout(config.hidden_dropout_prob)

    def forward(
        self,
        hidden: Tensor,
        attend: Callable[[Tensor, float], Tensor],
        rotation: Tensor | None,
        *,
        wanted: Tensor | None = None,
    ) -> Tensor:
        """`hidden` is [T, D]; `attend` is the batch's `PackedAttention`. Returns rows `wanted`, or all."""
        context = attend(self.before_attention(hidden, rotation), self.attention_dropout * self.training)
        if wanted is not None:
            hidden, context = hidden.index_select(0, wanted), context.index_select(0, wanted)
        return self.after_attention(hidden, context)

    def before_attention(self, hidden: Tensor, rotation: Tensor | None) -> Tensor:
        qkv = self.qkv(self.attention_norm(hidden) if self.pre_norm else hidden).unflatten(
            -1, (3, self.heads, -1)
        )
        if rotation is None:
            return qkv
        cos, sin = rotation.to(qkv.dtype)
        return qkv * cos + qkv.roll(qkv.shape[-1] // 2, -1) * sin

    def after_attention(self, hidden: Tensor, context: Tensor) -> Tensor:
        hidden = hidden + self.dropout(self.attention_output(context))
        if self.pre_norm:
            return hidden + self._feed_forward(self.output_norm(hidden))
        hidden = self.attention_norm(hidden)
        return self.output_norm(hidden + self._feed_forward(hidden))

    def attention_weights(self, hidden: Tensor, rotation: Tensor | None, real: Tensor) -> Tensor:
        """[B, heads, L, L] for the padded batch `real` [B, L]. The fused kernels keep no weights."""
        query, key, _ = unpack(self.before_attention(hidden, rotation), real).permute(2, 0, 3, 1, 4)
        scores = query @ key.mT * query.shape[-1] ** -0.5
        return scores.masked_fill(~real[:, None, None], -torch.inf).softmax(-1)

    @torch.no_grad()
    def set_projections(self, name: str, query: Tensor, key: Tensor, value: Tensor) -> None:
        """Write the "weight" or the "bias" of the three."""
        if isinstance(self.qkv, QueryKeyValue):
            for projection, values in zip(self.qkv.children(), (query, key, value), strict=True):
                projection.get_parameter(name).copy_(values)
        else:
            self.qkv.get_parameter(name).copy_(torch.cat([query, key, value]))

    def _feed_forward(self, hidden: Tensor) -> Tensor:
        return self.dropout(self.down(F.gelu(self.up(hidden))))


def rotary_factors(positions: Tensor, head_size: int) -> Tensor:
    """[T] -> [2, T, 3, 1, head size]: the cosines and signed sines for query, key and (unturned) value."""
    frequencies = 10_000 ** -(torch.arange(0, head_size, 2, device=positions.device) / head_size)
    angles = positions[:, None] * frequencies
    angles = torch.cat([-angles, angles], dim=-1)
    angles = torch.stack([angles, angles, torch.zeros_like(angles)], dim=1)[:, :, None]
    return torch.stack([angles.cos(), angles.sin()])
