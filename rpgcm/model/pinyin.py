"""A width-3 CNN with max-pooling over a character's 18 pinyin slots."""

import torch
from torch import Tensor, nn

from rpgcm.model.config import RpgcmConfig
from rpgcm.model.lexicon import PINYIN_SLOTS
from rpgcm.model.table import TableEncoder

_WIDTH = 3


class PinyinEncoder(TableEncoder):
    slots: Tensor

    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__(config.num_readings, config.hidden_size)
        self.register_buffer("slots", torch.zeros(config.num_readings, PINYIN_SLOTS, dtype=torch.long))
        self.symbols = nn.Embedding(len(config.pinyin_symbols), config.pinyin_size)
        self.convolution = nn.Linear(_WIDTH * config.pinyin_size, config.hidden_size)

    def encode(self, ids: Tensor) -> Tensor:
        # A linear map of each window is the convolution, without Conv1d's two transposes.
        windows = self.symbols(self.slots[ids].unfold(1, _WIDTH, 1)).flatten(2)
        return self.convolution(windows).max(1).values
