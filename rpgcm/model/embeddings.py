"""From tokens to the piece, glyph and pinyin embeddings of each distinct input."""

import torch
from torch import Tensor, nn

from rpgcm.model.config import RpgcmConfig
from rpgcm.model.glyph import GlyphEncoder
from rpgcm.model.kernels import pad_rows
from rpgcm.model.lexicon import HIDDEN, Lexicon
from rpgcm.model.pinyin import PinyinEncoder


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
        self.radices = (config.num_glyphs * config.num_readings, config.num_readings, 1)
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

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """[N, 3] inputs -> the embeddings [U, M, D] of the U distinct ones, and the row [N] of each input."""
        keys, rows = (inputs * inputs.new_tensor(self.radices)).sum(-1).unique(return_inverse=True)
        keys = pad_rows(keys)
        pieces, glyphs, readings = keys // self.radices[0], keys % self.radices[0], keys % self.radices[1]
        features = [self.pieces(pieces)]
        dtype = features[0].dtype
        if self.glyph is not None:
            features.append(
                self.glyph_norm(self.glyph_projection(self.glyph(glyphs // self.radices[1])).to(dtype))
            )
        if self.pinyin is not None:
            features.append(self.pinyin_norm(self.pinyin(readings).to(dtype)))
        return torch.stack(features, dim=1), rows
