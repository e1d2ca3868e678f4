"""A width-3 CNN with max-pooling over a character's 18 pinyin slots."""

import torch
from torch import Tensor, nn

from rpgcm.model.config import RpgcmConfig
from rpgcm.model.lexicon import PINYIN_SLOTS
from rpgcm.model.table import TableEncoder


class PinyinEncoder(TableEncoder):
    slots: Tensor

    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__(config.num_readings, config.hidden_size)
        self.register_buffer("slots", torch.zeros(config.num_readings, PINYIN_SLOTS, dtype=torch.long))
        self.symbols = nn.Embedding(len(config.pinyin_symbols), config.pinyin_size)
        self.convolution = nn.Conv1d(config.pinyin_size, config.hidden_size, kernel_size=3)

    def encode(self, ids: Tensor) -> Tensor:
        return self.convolution(self.symbols(self.slots[ids]).transpose(1, 2)).amax(-1)
