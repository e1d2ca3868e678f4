"""A character's vector: its own row, its relatives' vectors, and a part composed of pieces, glyph and pinyin.

    vector = row + composed                                         for an anchor
    vector = row + sum(share * relative) + share of [UNK] * composed    for any other

So the less is known of a character's relatives, the more it leans on what it looks and sounds like.

Shapes: N inputs, M modalities, E the width at which they are fused, D hidden size.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rpgcm.model.composed.atlas import FEATURE_SIZE
from rpgcm.model.composed.inputs import DistinctCharacters
from rpgcm.model.composed.lexicon import CharacterLexicon
from rpgcm.model.config import RpgcmConfig
from rpgcm.model.fusion import FusionQuery, InputFusion
from rpgcm.model.glyph import GlyphEncoder

_WINDOW = 3  # slots that the pinyin CNN sees at once


class Composed(NamedTuple):
    vectors: Tensor  # [N, D]
    features: Tensor  # [N, M, E]
    fusion_weights: Tensor | None  # [N, M]


class Composer(nn.Module):
    """With `train_resnet`, it runs the ResNet. Otherwise it reads what the lexicon's frozen one saw."""

    inputs: Tensor
    piece_ids: Tensor
    composed_shares: Tensor
    glyph_features: Tensor

    def __init__(self, config: RpgcmConfig, lexicon: CharacterLexicon, train_resnet: bool = False) -> None:
        super().__init__()
        size, self.scale = config.composed_size, config.initializer_range
        tables = {
            "inputs": lexicon.inputs,
            "piece_ids": lexicon.pieces.astype(int),
            "composed_shares": np.where(lexicon.anchors, 1, lexicon.shares[:, -1]),
            "glyph_features": lexicon.features.astype(np.float32),
        }
        for name, table in tables.items():
            self.register_buffer(name, torch.from_numpy(table), persistent=False)
        self.rows = nn.Parameter(torch.zeros(lexicon.listed, config.hidden_size))
        self.pieces = nn.EmbeddingBag(config.num_pieces, size, mode="mean", padding_idx=0)
        self.resnet = GlyphEncoder(config.num_glyphs) if config.glyph and train_resnet else None
        if self.resnet is not None:
            self.resnet.images.copy_(torch.from_numpy(lexicon.images))
        glyph_size = FEATURE_SIZE if self.resnet is None else self.resnet.width
        self.glyph = nn.Linear(glyph_size, size, bias=False) if config.glyph else None
        self.pinyin = _Pinyin(config, lexicon.slots) if config.pinyin else None
        self.fusion = InputFusion(config)
        self.projection = nn.Linear(size, config.hidden_size, bias=False)
        for module in self.modules():
            if isinstance(module, FusionQuery | nn.EmbeddingBag | nn.Embedding):
                nn.init.normal_(module.weight, std=self.scale)

    def forward(self, distinct: DistinctCharacters) -> Composed:
        """Of each distinct input. Relatives are mixed before the projection, where vectors are narrow."""
        fused, features, weights = self._fuse(distinct.inputs, distinct.readings, distinct.reading_places)
        fused = fused * self.composed_shares[distinct.inputs[:, 0], None].to(fused.dtype)
        mixed = _sums(fused, distinct.terms, distinct.shares, distinct.first_terms)
        vectors = _sums(self.rows, distinct.rows, distinct.row_shares, distinct.first_terms)
        return Composed(vectors.add_(self.projection(mixed)), features, weights)

    def compose(self, inputs: Tensor) -> Tensor:
        """The composed part alone [N, D], of `inputs` [N, 3]."""
        return self.projection(self._fuse(inputs, *inputs[:, 2].unique(return_inverse=True)).vectors)

    def _fuse(self, inputs: Tensor, readings: Tensor, reading_places: Tensor) -> Composed:
        """Its vectors are [N, E]."""
        tokens, glyphs, _ = inputs.unbind(1)
        parts = [self.pieces(self.piece_ids[tokens])]
        dtype = parts[0].dtype
        if self.glyph is not None:
            seen = self.glyph_features[glyphs].to(dtype) if self.resnet is None else self.resnet(glyphs)
            parts.append(self.glyph(seen).to(dtype))
        if self.pinyin is not None:
            parts.append(self.pinyin(readings).to(dtype).index_select(0, reading_places))
        # At the scale of a row, so that a step of the optimizer moves both by about as much.
        features = torch.stack(parts, dim=1)
        absent = ~features.any(-1, keepdim=True)  # the norm's gradient at zero would overflow 16 bits
        features = self.scale * F.layer_norm(features, features.shape[-1:]).masked_fill(absent, 0).to(dtype)
        fused, weights = self.fusion(features)
        return Composed(fused, features, weights)


def _sums(table: Tensor, rows: Tensor, shares: Tensor, firsts: Tensor) -> Tensor:
    return F.embedding_bag(rows, table, firsts, mode="sum", per_sample_weights=shares.to(table.dtype))


class _Pinyin(nn.Module):
    """A width-3 CNN with max-pooling over the 18 slots. Each distinct window of slots is convolved once."""

    windows: Tensor
    bags: Tensor

    def __init__(self, config: RpgcmConfig, slots: np.ndarray) -> None:
        super().__init__()
        by_reading = np.lib.stride_tricks.sliding_window_view(slots, _WINDOW, axis=1)
        windows, bags = np.unique(by_reading.reshape(-1, _WINDOW), axis=0, return_inverse=True)
        self.register_buffer("windows", torch.from_numpy(windows).long(), persistent=False)
        self.register_buffer("bags", torch.from_numpy(bags).view(len(slots), -1), persistent=False)
        self.symbols = nn.Embedding(len(config.pinyin_symbols), config.pinyin_size)
        self.convolution = nn.Linear(_WINDOW * config.pinyin_size, config.composed_size, bias=False)

    def forward(self, readings: Tensor) -> Tensor:
        """Window 0, of empty slots alone, is skipped."""
        convolved = self.convolution(self.symbols(self.windows).flatten(1)).float()
        return F.embedding_bag(self.bags[readings], convolved, mode="max", padding_idx=0)
