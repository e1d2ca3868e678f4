"""What a phonetic loan stands for: a character that fits the context, and sounds or looks like the loan."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rpgcm.model.config import RpgcmConfig
from rpgcm.model.likeness import MEASURES


class LoanHead(nn.Module):
    likeness_weights: Tensor  # of `MEASURES`, fitted to the loans that pretraining had

    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__()
        self.temperature = config.loan_temperature
        self.projection = nn.Linear(config.hidden_size, config.hidden_size, bias=False)
        self.register_buffer("likeness_weights", torch.zeros(len(MEASURES)))

    def forward(self, hidden: Tensor, candidates: Tensor) -> Tensor:
        """The paper's contrastive scores [n, K], for loans [n, D] and candidates [K, D] or [n, K, D]."""
        loans = F.normalize(self.projection(hidden).float(), dim=-1)
        candidates = F.normalize(candidates.float(), dim=-1)
        if candidates.dim() == 2:
            return (loans @ candidates.T).float() / self.temperature
        return (loans[:, None] * candidates).sum(-1) / self.temperature
