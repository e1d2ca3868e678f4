"""The input of a model whose tokens are characters: a table of vectors, and what is known of each token."""

import torch
from torch import Tensor, nn

from rpgcm.hanzi.glyphs import GLYPH_SIZE
from rpgcm.model.config import RpgcmConfig
from rpgcm.model.lexicon import PINYIN_SLOTS
from rpgcm.model.likeness import MAX_STROKES, Traits

MAX_PIECES = 6  # of a character; its glyph shows the whole of it in any case
_BY_TOKEN = ("glyph_ids", "reading_ids", "strokes", "pieces", "selectors", "fusion_weights", "features")


class CharacterEmbeddings(nn.Module):
    """Pretraining has already fused each character's pieces, glyph and pinyin into its row of `table`.

    The buffers are for the loan head, for pictures of a sentence, and for fusion between layers.
    """

    glyph_ids: Tensor
    reading_ids: Tensor
    strokes: Tensor
    images: Tensor
    slots: Tensor
    pieces: Tensor
    selectors: Tensor  # whether a token is a variation selector, which the layers do not see
    fusion_weights: Tensor
    features: Tensor

    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__()
        tokens, modalities = config.vocab_size, len(config.modalities)
        self.table = nn.Embedding(tokens, config.hidden_size)
        buffers = {
            "glyph_ids": torch.zeros(tokens, dtype=torch.int32),
            "reading_ids": torch.zeros(tokens, dtype=torch.int32),
            "strokes": torch.zeros(tokens, MAX_STROKES, dtype=torch.uint8),
            "images": torch.zeros(config.num_glyphs, 1, GLYPH_SIZE, GLYPH_SIZE, dtype=torch.uint8),
            "slots": torch.zeros(config.num_readings, PINYIN_SLOTS, dtype=torch.int32),
            "pieces": torch.zeros(tokens, MAX_PIECES, dtype=torch.int32),
            "selectors": torch.zeros(tokens, dtype=torch.bool),
            "fusion_weights": torch.zeros(tokens, modalities),
            "features": torch.zeros(tokens, modalities, config.feature_size if config.fusion_layers else 0),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer)

    @property
    def traits(self) -> Traits:
        return Traits(self.glyph_ids, self.reading_ids, self.strokes, self.images, self.slots)

    def resize_buffers(self) -> None:
        """To the size of `table`. An added token has no strokes, glyph or reading."""
        for name in _BY_TOKEN:
            old = self.get_buffer(name)[: self.table.num_embeddings]
            added = old.new_zeros(self.table.num_embeddings - len(old), *old.shape[1:])
            self.register_buffer(name, torch.cat([old, added]))
