"""From tokens to the piece, glyph and pinyin embeddings of each distinct input."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from rpgcm.model.config import RpgcmConfig
from rpgcm.model.glyph import GlyphEncoder
from rpgcm.model.kernels import pad_rows
from rpgcm.model.lexicon import HIDDEN, Lexicon
from rpgcm.model.pinyin import PinyinEncoder

_IDS = 2**21  # more than there are pieces, glyphs or readings


@dataclass
class DistinctPieces:
    """U distinct inputs, which have fewer distinct glyphs and readings."""

    pieces: Tensor  # [U]
    glyphs: Tensor
    glyph_places: Tensor  # [U], among `glyphs`
    readings: Tensor
    reading_places: Tensor  # [U]


def distinct_pieces(inputs: Tensor) -> tuple[DistinctPieces, Tensor]:
    """The distinct ones of `inputs` [N, 3], and the place [N] of each input among them."""
    pieces, glyphs, readings = inputs.unbind(1)
    keys, places = ((pieces * _IDS + glyphs) * _IDS + readings).unique(return_inverse=True)
    keys = pad_rows(keys)
    glyphs, glyph_places = (keys // _IDS % _IDS).unique(return_inverse=True)
    readings, reading_places = (keys % _IDS).unique(return_inverse=True)
    return DistinctPieces(keys // _IDS**2, glyphs, glyph_places, readings, reading_places), places


class FeatureNorm(nn.LayerNorm):
    """A LayerNorm whose gain starts at the scale of the piece embeddings, to which its output is added."""


class Embeddings(nn.Module):
    """An *input* is a row (piece id, glyph id, reading id). Masking hides each of the three separately."""

    inputs: Tensor
    starts: Tensor

    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.register_buffer("inputs", torch.zeros(config.vocab_size, 3, dtype=torch.long))
        self.register_buffer("starts", torch.ones(config.vocab_size, dtype=torch.bool))
        self.pieces = nn.Embedding(config.num_pieces, size)
        self.glyph = GlyphEncoder(config.num_glyphs) if config.glyph else None
        if self.glyph is not None:
            self.glyph_projection = nn.Linear(self.glyph.width, size, bias=False)
            self.glyph_norm = FeatureNorm(size)
        self.pinyin = PinyinEncoder(config) if config.pinyin else None
        if self.pinyin is not None:
            self.pinyin_norm = FeatureNorm(size, eps=1e-8)

    def set_lexicon(self, lexicon: Lexicon) -> None:
        self.inputs.copy_(torch.from_numpy(lexicon.inputs))
        self.starts.copy_(torch.from_numpy(lexicon.vocabulary.starts))
        if self.glyph is not None:
            self.glyph.images.copy_(torch.from_numpy(lexicon.images))
        if self.pinyin is not None:
            self.pinyin.slots.copy_(torch.from_numpy(lexicon.slots))

    def add_tokens(self, count: int) -> None:
        """Each new token is a new piece that starts near the mean of the others."""
        old = self.pieces.weight.detach()
        inputs = self.inputs.new_full((count, 3), HIDDEN)
        inputs[:, 0] = torch.arange(len(old), len(old) + count)
        self.inputs = torch.cat([self.inputs, inputs])
        self.starts = torch.cat([self.starts, self.starts.new_ones(count)])
        new = old.mean(0) + 0.1 * old.std() * torch.randn(count, old.shape[1]).to(old)
        self.pieces = nn.Embedding.from_pretrained(torch.cat([old, new]), freeze=False)

    def of_tokens(self, tokens: Tensor) -> Tensor:
        """[U] -> [U, M, D]."""
        pieces, glyphs, readings = self.inputs[tokens].unbind(1)
        each = torch.arange(len(tokens), device=tokens.device)
        return self(DistinctPieces(pieces, glyphs, each, readings, each))

    def forward(self, distinct: DistinctPieces) -> Tensor:
        """The embeddings [U, M, D] of the distinct inputs."""
        features = [self.pieces(distinct.pieces)]
        dtype = features[0].dtype
        if self.glyph is not None:
            seen = self.glyph(distinct.glyphs).index_select(0, distinct.glyph_places)
            features.append(self.glyph_norm(self.glyph_projection(seen).to(dtype)))
        if self.pinyin is not None:
            heard = self.pinyin(distinct.readings).index_select(0, distinct.reading_places)
            features.append(self.pinyin_norm(heard.to(dtype)))
        return torch.stack(features, dim=1)
