"""BERT's Transformer layer over packed positions, with pre-normalisation and rotary positions as options."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.modeling_layers import GradientCheckpointingLayer

from rpgcm.model.config import RpgcmConfig
from rpgcm.model.dropout import Dropout
from rpgcm.model.kernels import Qkv
from rpgcm.model.packing import unpack
from rpgcm.model.rotary import rotate


class ResidualOutput(nn.Linear):
    """A projection into the residual stream. Under `pre_norm` its initial scale shrinks with depth."""


class QueryKeyValue(nn.Module):
    """Three maps under BERT's names, which is what peft and its like look for."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(size, size) for _ in range(3))

    def forward(self, hidden: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.query(hidden), self.key(hidden), self.value(hidden)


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
        attend: Callable[[Qkv, float], Tensor],
        rotation: Tensor | None,
        *,
        wanted: Tensor | None = None,
    ) -> Tensor:
        """`hidden` is [T, D]; `attend` is the batch's `PackedAttention`. Returns rows `wanted`, or all."""
        context = attend(self.before_attention(hidden, rotation), self.attention_dropout * self.training)
        if wanted is not None:
            hidden, context = hidden.index_select(0, wanted), context.index_select(0, wanted)
        return self.after_attention(hidden, context)

    def before_attention(self, hidden: Tensor, rotation: Tensor | None) -> Qkv:
        hidden = self.attention_norm(hidden) if self.pre_norm else hidden
        parts = self.qkv(hidden) if isinstance(self.qkv, QueryKeyValue) else self.qkv(hidden).chunk(3, -1)
        query, key, value = (part.unflatten(-1, (self.heads, -1)) for part in parts)
        if rotation is None:
            return query, key, value
        return rotate(query, rotation), rotate(key, rotation), value

    def after_attention(self, hidden: Tensor, context: Tensor) -> Tensor:
        hidden = hidden + self.dropout(self.attention_output(context))
        if self.pre_norm:
            return hidden + self._feed_forward(self.output_norm(hidden))
        hidden = self.attention_norm(hidden)
        return self.output_norm(hidden + self._feed_forward(hidden))

    def attention_weights(self, hidden: Tensor, rotation: Tensor | None, real: Tensor) -> Tensor:
        """[B, heads, L, L] for the padded batch `real` [B, L]. The fused kernels keep no weights."""
        query, key, _ = (unpack(x, real).transpose(1, 2) for x in self.before_attention(hidden, rotation))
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
