"""RPGCM: a BERT whose input is the fusion of a stroke piece, a picture and pinyin.

What sets it apart from BERT:
- Each distinct input of a batch is embedded and fused once, and padding is dropped before the first layer.
- The embeddings are fused again between layers, with weights that depend on context.
- With `pool_pieces`, the layers see one position for each character. Outputs are still one for each piece.
- The pictures and readings are buffers, so an export needs no font and takes plain `input_ids`.

Shapes: B sequences, L padded length, T real positions, D hidden size, M modalities, F dynamic fusions.
"""

from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput, can_return_tuple

from rpgcm.model.config import RpgcmConfig
from rpgcm.model.embeddings import Embeddings, FeatureNorm
from rpgcm.model.encoder import Layer, ResidualOutput, rotary_factors
from rpgcm.model.fusion import ContextFusion, InputFusion
from rpgcm.model.kernels import Dropout
from rpgcm.model.packing import Packed, PackedAttention
from rpgcm.model.pooling import Pooling
from rpgcm.tokenization.vocabulary import FIRST_BYTE


@dataclass
class RpgcmOutput(ModelOutput):
    """From `forward`, tensors start [B, L] and are zero at padding. From `encode`, they start [T]."""

    last_hidden_state: Tensor  # [..., D]
    hidden_states: tuple[Tensor, ...] | None = None
    fusion_weights: Tensor | None = None  # [..., F, M]: at the input, then at each of `fusion_layers`


class RpgcmPreTrainedModel(PreTrainedModel):
    config: RpgcmConfig
    base_model_prefix = "rpgcm"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False  # losses are means, so Trainer must scale them when it accumulates
    _supports_sdpa = True
    _no_split_modules = ["Layer", "Embeddings"]  # noqa: RUF012

    @torch.no_grad()
    def resize_token_embeddings(self, new_num_tokens: int | None = None, *_: Any, **__: Any) -> nn.Embedding:
        """Give each added token a new piece, with no glyph or reading. The character head stays as it is."""
        embeddings = cast(RpgcmModel, self.base_model).embeddings
        added = (new_num_tokens or self.config.vocab_size) - self.config.vocab_size
        if added < 0:
            raise ValueError(f"the model has {self.config.vocab_size} tokens, and none can be removed")
        if added:
            embeddings.add_tokens(added)
            self.config.vocab_size += added
            self.config.num_pieces += added
        return embeddings.pieces

    @torch.no_grad()
    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        std = self.config.initializer_range
        if isinstance(module, ResidualOutput) and self.config.pre_norm:
            init.normal_(module.weight, std=std * (2 * self.config.num_hidden_layers) ** -0.5)
        elif isinstance(module, nn.Conv2d):
            init.kaiming_normal_(module.weight, nonlinearity="relu")
        elif isinstance(module, FeatureNorm):
            init.constant_(module.weight, std)
            init.zeros_(module.bias)
        elif isinstance(module, ContextFusion):
            init.zeros_(module.gate)


class RpgcmModel(RpgcmPreTrainedModel):
    _keys_to_ignore_on_load_unexpected = [r"^head\."]  # noqa: RUF012

    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__(config)
        size = config.hidden_size
        self.embeddings = Embeddings(config)
        self.input_fusion = InputFusion(config)
        learned = config.position_encoding == "learned"
        self.positions = nn.Embedding(config.max_position_embeddings, size) if learned else None
        self.token_types = nn.Embedding(config.type_vocab_size, size)
        self.input_norm = nn.LayerNorm(size, eps=config.layer_norm_eps)
        self.dropout = Dropout(config.hidden_dropout_prob)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.num_hidden_layers))
        fusion_layers = config.fusion_layers if self.input_fusion.dynamic is not None else ()
        self.context_fusions = nn.ModuleDict({str(index): ContextFusion(config) for index in fusion_layers})
        self.final_norm = nn.LayerNorm(size, eps=config.layer_norm_eps) if config.pre_norm else nn.Identity()
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        return self.embeddings.pieces

    def compile_layers(self) -> None:
        """Compile all of each layer but attention, whose blocks change shape. The layers share the code."""
        for layer in self.layers:
            for name in ("before_attention", "after_attention"):
                setattr(layer, name, torch.compile(getattr(layer, name), dynamic=True))

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_fusion_weights: bool = False,
        **others: Any,
    ) -> RpgcmOutput:
        """Encode a padded batch [B, L], as the tokenizer returns it. Its other outputs are ignored."""
        for name in ("inputs_embeds", "position_ids", "output_attentions"):
            if others.get(name) is not None and others[name] is not False:
                raise ValueError(f"RPGCM does not support {name}")
        real = (
            torch.ones_like(input_ids, dtype=torch.bool) if attention_mask is None else attention_mask.bool()
        )
        counted = real
        if self.config.position_unit == "character":
            # A window may begin inside a character, whose stray pieces are no part of the [CLS] before them.
            counted = real & (self.embeddings.starts[input_ids] | (input_ids < FIRST_BYTE).roll(1, 1))
        positions = (counted.cumsum(1) - 1).clamp(min=0)[real]
        if (needed := int(positions.max()) + 1) > (limit := self.config.max_position_embeddings):
            raise ValueError(f"the input has {needed} positions and the model {limit}: pass truncation=True")
        token_types = torch.zeros_like(positions) if token_type_ids is None else token_type_ids[real]
        packed = Packed(self.embeddings.inputs[input_ids[real]], positions, token_types, real.sum(1).tolist())
        if output_hidden_states is None:
            output_hidden_states = self.config.output_hidden_states
        features, rows = self.embeddings(packed.inputs)
        output = self.encode(packed, features, rows, keep_states=bool(output_hidden_states))

        weights = output.fusion_weights

        def pad(flat: Tensor) -> Tensor:
            return flat.new_zeros(*real.shape, *flat.shape[1:]).index_put((real,), flat)

        return RpgcmOutput(
            last_hidden_state=pad(output.last_hidden_state),
            hidden_states=output.hidden_states and tuple(map(pad, output.hidden_states)),
            fusion_weights=pad(weights) if output_fusion_weights and weights is not None else None,
        )

    def encode(
        self,
        packed: Packed,
        features: Tensor,
        rows: Tensor,
        keep_states: bool = False,
        wanted: Tensor | None = None,
    ) -> RpgcmOutput:
        """Encode packed sequences, given what `self.embeddings` returned for their inputs.

        With `wanted` [n], the last state is that of those pieces alone, which saves most of the last layer.
        """
        fused, input_weights = self.input_fusion(features)
        hidden, feature_rows = fused.index_select(0, rows), cast(Tensor | None, rows)
        positions, token_types, lengths = packed.positions, packed.token_types, packed.lengths
        if pooling := Pooling(packed, rounded=self.training) if self.config.pool_pieces else None:
            hidden, lengths = pooling.mean(hidden), pooling.lengths
            positions, token_types = positions[pooling.firsts], token_types[pooling.firsts]
            wanted = None if wanted is None else pooling.owners[wanted]
            if self.context_fusions:
                features, feature_rows = pooling.mean(features.index_select(0, rows)), None

        def by_piece(x: Tensor) -> Tensor:
            return pooling.spread(x) if pooling else x

        hidden = hidden + self.token_types(token_types)
        rotation = None
        if self.positions is not None:
            hidden = hidden + self.positions(positions)
        else:
            rotation = rotary_factors(positions, hidden.shape[-1] // self.config.num_attention_heads)
        hidden = self.dropout(self.input_norm(hidden))

        attend = PackedAttention(lengths, hidden.device)
        weights = [] if input_weights is None else [input_weights[rows]]
        states = []
        for index, layer in enumerate(self.layers):
            if keep_states:
                states.append(by_piece(hidden))
            if str(index) in self.context_fusions:
                hidden, context_weights = self.context_fusions[str(index)](hidden, features, feature_rows)
                weights.append(by_piece(context_weights))
            hidden = layer(hidden, attend, rotation, wanted=wanted if layer is self.layers[-1] else None)
        hidden = self.final_norm(hidden)
        if wanted is None:
            hidden = by_piece(hidden)
        return RpgcmOutput(
            last_hidden_state=hidden,
            hidden_states=(*states, hidden) if keep_states else None,
            fusion_weights=torch.stack(weights, dim=1) if weights else None,
        )
