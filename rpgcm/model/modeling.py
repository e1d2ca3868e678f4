"""RPGCM: a BERT whose input fuses a character's stroke pieces, its picture and its pinyin.

What sets it apart from BERT:
- By default a token is a character, and pretraining leaves the fused vectors in a table: see `composed/`.
- In the paper's model a token is a piece. Each distinct input of a batch is embedded and fused once. With
  `pool_pieces`, the layers see one position for each character, and outputs are still one for each piece.
- The embeddings may be fused again between layers, with weights that depend on context.
- Padding is dropped before the first layer.
- The pictures and readings are buffers, so an export needs no font and takes plain `input_ids`.

Shapes: B sequences, L padded length, T real positions, D hidden size, M modalities, F dynamic fusions.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple, cast

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers import initialization as init
from transformers.utils import ModelOutput, can_return_tuple

from rpgcm.model.characters import CharacterEmbeddings
from rpgcm.model.config import RpgcmConfig
from rpgcm.model.dropout import Dropout
from rpgcm.model.embeddings import Embeddings, FeatureNorm
from rpgcm.model.encoder import Layer, ResidualOutput
from rpgcm.model.fusion import ContextFusion, FusionQuery, InputFusion
from rpgcm.model.packing import Packed, PackedAttention, unpack
from rpgcm.model.piece_rows import PieceRows
from rpgcm.model.pooling import Pooling
from rpgcm.model.rotary import rotary_factors


@dataclass
class RpgcmOutput(ModelOutput):
    """From `forward`, tensors start [B, L] and are zero at padding. From `encode`, they start [T]."""

    last_hidden_state: Tensor  # [..., D]
    pooler_output: Tensor | None = None  # [B, D]
    hidden_states: tuple[Tensor, ...] | None = None
    attentions: tuple[Tensor, ...] | None = None  # [B, heads, L, L]
    fusion_weights: Tensor | None = None  # [..., F, M]: at the input, then at each of `fusion_layers`


class Embedded(NamedTuple):
    """What the layers start from."""

    vectors: Tensor  # [T, D]
    positions: Tensor  # [T]
    token_types: Tensor  # [T]
    lengths: list[int]  # of the sequences
    features: Tensor  # [T, M, feature size], or [distinct inputs, ...] with `feature_rows` [T]
    feature_rows: Tensor | None = None


class Transformed(NamedTuple):
    hidden: Tensor
    states: list[Tensor]  # before each layer, if they were asked for
    attentions: list[Tensor]  # the same
    fusion_weights: list[Tensor]  # [T, M] at each of `fusion_layers`


class Pooler(nn.Linear):
    """Starts as the identity, so that an export which has none gets the same one each time it is loaded."""

    def __init__(self, size: int) -> None:
        super().__init__(size, size)


def pool(pooler: nn.Module, hidden: Tensor, mask: Tensor | None) -> Tensor:
    """[B, L, D] -> [B, D]."""
    first = 0 if mask is None else mask.int().argmax(1)  # [CLS], on whichever side the padding is
    return pooler(hidden[torch.arange(len(hidden), device=hidden.device), first]).tanh()


class RpgcmPreTrainedModel(PreTrainedModel):
    config: RpgcmConfig
    base_model_prefix = "rpgcm"
    supports_gradient_checkpointing = True
    accepts_loss_kwargs = False  # losses are means, so Trainer must scale them when it accumulates
    _supports_sdpa = True
    _no_split_modules = ["Layer", "Embeddings", "CharacterEmbeddings"]  # noqa: RUF012

    @torch.no_grad()
    def resize_token_embeddings(
        self, new_num_tokens: int | None = None, *args: Any, **kwargs: Any
    ) -> nn.Embedding:
        """Where tokens are pieces, each added one is a new piece, and the character head stays as it is."""
        embeddings = cast(RpgcmModel, self.base_model).embeddings
        if isinstance(embeddings, CharacterEmbeddings):
            table = super().resize_token_embeddings(new_num_tokens, *args, **kwargs)
            embeddings.resize_buffers()
            self.config.num_characters = self.config.vocab_size
            return table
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
        elif isinstance(module, FusionQuery):
            init.normal_(module.weight, std=std)
        elif isinstance(module, ContextFusion):
            init.zeros_(module.gate)
        elif isinstance(module, Pooler):
            init.eye_(module.weight)


class RpgcmModel(RpgcmPreTrainedModel):
    _keys_to_ignore_on_load_unexpected = [r"^head\.", r"^loan_head\."]  # noqa: RUF012

    embeddings: Any  # by `config.by_character`

    def __init__(self, config: RpgcmConfig, add_pooling_layer: bool = True) -> None:
        super().__init__(config)
        size = config.hidden_size
        if config.by_character:
            self.embeddings = CharacterEmbeddings(config)
        else:
            self.embeddings = Embeddings(config)
            self.input_fusion = InputFusion(config)
        learned = config.position_encoding == "learned"
        self.positions = nn.Embedding(config.max_position_embeddings, size) if learned else None
        self.token_types = nn.Embedding(config.type_vocab_size, size) if config.type_vocab_size else None
        self.input_norm = nn.LayerNorm(size, eps=config.layer_norm_eps)
        self.dropout = Dropout(config.hidden_dropout_prob)
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.num_hidden_layers))
        fusion_layers = config.fusion_layers if config.fuses_dynamically else ()
        self.context_fusions = nn.ModuleDict({str(index): ContextFusion(config) for index in fusion_layers})
        self.final_norm = nn.LayerNorm(size, eps=config.layer_norm_eps) if config.pre_norm else nn.Identity()
        self.pooler = Pooler(size) if config.by_character and add_pooling_layer else None
        self.post_init()

    def get_input_embeddings(self) -> nn.Module:
        if not hasattr(self, "embeddings"):  # which is how transformers is told that there are none
            raise NotImplementedError("while it is pretrained, this model's vectors are composed")
        return self.embeddings.table if self.config.by_character else self.embeddings.pieces

    def set_input_embeddings(self, value: nn.Module) -> None:
        setattr(self.embeddings, "table" if self.config.by_character else "pieces", value)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        output_fusion_weights: bool = False,
        *,
        inputs_embeds: Tensor | None = None,
        position_ids: Tensor | None = None,
        output_attentions: bool | None = None,
        lengths: list[int] | None = None,
        piece_rows: PieceRows | None = None,
        **others: Any,
    ) -> RpgcmOutput:
        """Encode a padded batch [B, L], as the tokenizer returns it. Its other outputs are ignored.

        A loader can spare the model from waiting for its device. Where tokens are characters, it gives
        `lengths`, which leave out padding and variation selectors. Where they are pieces, it gives
        `piece_rows`. Both must be of these very ids and this mask.
        """
        if (input_ids is None) == (inputs_embeds is None):
            raise ValueError("give either input_ids or inputs_embeds")
        if input_ids is None:  # as padding tokens, they have no glyph or reading to fuse between layers
            input_ids = torch.zeros_like(cast(Tensor, inputs_embeds)[..., 0], dtype=torch.long)
        real = torch.ones_like(input_ids).bool() if attention_mask is None else attention_mask.bool()
        types = torch.zeros_like(input_ids) if token_type_ids is None else token_type_ids
        states = bool(
            self.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        )
        if self.config.by_character:
            attentions = self.config.output_attentions if output_attentions is None else output_attentions
            output = self._by_character(
                input_ids, real, types, inputs_embeds, position_ids, lengths, states, attentions
            )
        elif inputs_embeds is not None or position_ids is not None or output_attentions:
            raise ValueError("a model of pieces takes no inputs_embeds, position_ids or output_attentions")
        else:
            rows = piece_rows or PieceRows.of(
                self.config, self.embeddings.starts, input_ids, real, self.training
            )
            output = self._by_piece(input_ids, real, types, rows, states)
        return RpgcmOutput(
            last_hidden_state=output.last_hidden_state,
            pooler_output=None if self.pooler is None else pool(self.pooler, output.last_hidden_state, real),
            hidden_states=output.hidden_states,
            attentions=output.attentions,
            fusion_weights=output.fusion_weights if output_fusion_weights else None,
        )

    def transform(
        self,
        embedded: Embedded,
        wanted: Tensor | None = None,
        keep_states: bool = False,
        attentions_in: Tensor | None = None,
    ) -> Transformed:
        """Run the layers on packed sequences.

        Args:
            wanted: [n]. The last state is then that of these positions alone, which saves most of a layer.
            attentions_in: The real positions [B, L] of a padded batch, to get attention's weights for it.
        """
        hidden, rotation = embedded.vectors, None
        if self.token_types is not None:
            hidden = hidden + self.token_types(embedded.token_types)
        if self.positions is not None:
            hidden = hidden + self.positions(embedded.positions)
        else:
            rotation = rotary_factors(embedded.positions, hidden.shape[-1] // self.config.num_attention_heads)
        hidden = self.dropout(self.input_norm(hidden))

        attend = PackedAttention(embedded.lengths, self.config.num_attention_heads, hidden.device)
        states, attentions, weights = [], [], []
        for index, layer in enumerate(self.layers):
            if keep_states:
                states.append(hidden)
            if str(index) in self.context_fusions:
                fuse = self.context_fusions[str(index)]
                hidden, context_weights = fuse(hidden, embedded.features, embedded.feature_rows)
                weights.append(context_weights)
            if attentions_in is not None:
                attentions.append(cast(Layer, layer).attention_weights(hidden, rotation, attentions_in))
            hidden = layer(hidden, attend, rotation, wanted=wanted if layer is self.layers[-1] else None)
        return Transformed(self.final_norm(hidden), states, attentions, weights)

    def encode(
        self,
        packed: Packed,
        features: Tensor,
        rows: Tensor,
        pooling: Pooling | None,
        keep_states: bool = False,
        wanted: Tensor | None = None,
    ) -> RpgcmOutput:
        """Encode packed pieces, given the embeddings of their distinct inputs, and the row of each."""
        fused, input_weights = self.input_fusion(features)
        embedded = Embedded(
            fused.index_select(0, rows), packed.positions, packed.token_types, packed.lengths, features, rows
        )
        if pooling:
            embedded = Embedded(
                pooling.mean(embedded.vectors),
                packed.positions[pooling.firsts],
                packed.token_types[pooling.firsts],
                pooling.lengths,
                pooling.mean(features.index_select(0, rows)) if self.context_fusions else features,
            )
            wanted = None if wanted is None else pooling.owners[wanted]

        def by_piece(x: Tensor) -> Tensor:
            return pooling.spread(x) if pooling else x

        hidden, states, _, context_weights = self.transform(embedded, wanted, keep_states)
        if wanted is None:
            hidden = by_piece(hidden)
        weights = [] if input_weights is None else [input_weights[rows], *map(by_piece, context_weights)]
        return RpgcmOutput(
            last_hidden_state=hidden,
            hidden_states=(*map(by_piece, states), hidden) if keep_states else None,
            fusion_weights=torch.stack(weights, dim=1) if weights else None,
        )

    def _by_character(
        self,
        input_ids: Tensor,
        real: Tensor,
        token_types: Tensor,
        vectors: Tensor | None,
        positions: Tensor | None,
        lengths: list[int] | None,
        keep_states: bool,
        keep_attentions: bool,
    ) -> RpgcmOutput:
        """A variation selector is left out, and its output is that of the character before it."""
        embeddings = self.embeddings
        seen = real & ~embeddings.selectors[input_ids]
        lengths = seen.sum(1).tolist() if lengths is None else lengths
        self._check_positions(max(lengths) if positions is None else int(positions.max()) + 1)
        positions = seen.cumsum(1) - 1 if positions is None else positions.expand_as(input_ids)
        at = seen.nonzero_static(size=sum(lengths)).unbind(1)
        ids = input_ids[at]
        embedded = Embedded(
            embeddings.table(ids) if vectors is None else vectors[at],
            positions[at],
            token_types[at],
            lengths,
            embeddings.features[ids],
        )
        hidden, states, attentions, weights = self.transform(
            embedded, keep_states=keep_states, attentions_in=seen if keep_attentions else None
        )
        sources = (seen.flatten().cumsum(0).view_as(seen) - 1).clamp(min=0)

        def pad(flat: Tensor) -> Tensor:
            padded = flat.index_select(0, sources.flatten()).unflatten(0, seen.shape)
            return padded.masked_fill(~real.view(*real.shape, *[1] * (flat.dim() - 1)), 0)

        weights = [embeddings.fusion_weights[ids], *weights]
        return RpgcmOutput(
            last_hidden_state=pad(hidden),
            hidden_states=tuple(map(pad, [*states, hidden])) if keep_states else None,
            attentions=tuple(attentions) or None,
            fusion_weights=pad(torch.stack(weights, dim=1)) if self.config.fuses_dynamically else None,
        )

    def _by_piece(
        self, input_ids: Tensor, real: Tensor, token_types: Tensor, rows: PieceRows, keep_states: bool
    ) -> RpgcmOutput:
        self._check_positions(rows.positions_needed)
        at = real.nonzero_static(size=sum(rows.lengths)).unbind(1)
        packed = Packed(self.embeddings.inputs[input_ids[at]], rows.positions, token_types[at], rows.lengths)
        features = self.embeddings.of_tokens(rows.tokens)
        output = self.encode(packed, features, rows.token_places, rows.pooling, keep_states)
        return RpgcmOutput(
            last_hidden_state=unpack(output.last_hidden_state, real),
            hidden_states=output.hidden_states and tuple(unpack(x, real) for x in output.hidden_states),
            fusion_weights=None if output.fusion_weights is None else unpack(output.fusion_weights, real),
        )

    def _check_positions(self, needed: int) -> None:
        if needed > (limit := self.config.max_position_embeddings):
            raise ValueError(f"the input has {needed} positions and the model {limit}: pass truncation=True")
