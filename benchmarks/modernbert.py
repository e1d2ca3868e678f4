"""transformers' ModernBERT from scratch, as large as one of our models, and on its characters and masks."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence
from transformers import ModernBertConfig, ModernBertForMaskedLM

from rpgcm.model import RpgcmConfig
from rpgcm.model.heads import IGNORED
from rpgcm.pretrain.batch import Example
from rpgcm.tokenization.vocabulary import CLS, PAD, SEP, UNK


class ModernBert(nn.Module):
    """Documents are joined into full rows, as run_mlm.py joins them. The head sees masked positions only."""

    def __init__(self, ours: RpgcmConfig, classes: int) -> None:
        super().__init__()
        config = ModernBertConfig(
            vocab_size=classes,
            hidden_size=ours.hidden_size,
            num_hidden_layers=ours.num_hidden_layers,
            num_attention_heads=max(ours.hidden_size // 64, 1),
            intermediate_size=ours.intermediate_size * 2 // 3,  # it has three matrices where ours has two
            sparse_prediction=True,
            pad_token_id=PAD,
            bos_token_id=CLS,
            cls_token_id=CLS,
            eos_token_id=SEP,
            sep_token_id=SEP,
        )
        self.model = ModernBertForMaskedLM(config)

    def forward(self, rows: Sequence[Example]) -> tuple[Tensor, int]:
        """The mean loss of the masked characters, and their number."""
        ids, labels = [], []
        for row in rows:
            where, classes = row.targets["character"]
            tokens, answers = row.inputs[:, 0], np.full(len(row.inputs), IGNORED)
            answers[where] = classes
            kept = np.append(True, tokens[1:] != CLS)  # one [SEP] is enough between documents
            ids.append(torch.from_numpy(np.where(tokens < self.model.config.vocab_size, tokens, UNK)[kept]))
            labels.append(torch.from_numpy(answers[kept]))
        padded = pad_sequence(ids, batch_first=True, padding_value=PAD).to(self.model.device)
        targets = pad_sequence(labels, batch_first=True, padding_value=IGNORED)
        loss = self.model(padded, attention_mask=padded != PAD, labels=targets.to(padded.device)).loss
        return loss, int((targets != IGNORED).sum())
