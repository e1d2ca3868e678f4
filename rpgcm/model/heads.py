"""RPGCM with the task heads that transformers' Auto classes expect."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.modeling_outputs import (
    MaskedLMOutput,
    MultipleChoiceModelOutput,
    SequenceClassifierOutput,
    TokenClassifierOutput,
)
from transformers.utils import can_return_tuple

from rpgcm.model.config import RpgcmConfig
from rpgcm.model.modeling import RpgcmModel, RpgcmPreTrainedModel

IGNORED = -100


class PredictionHead(nn.Module):
    """BERT's masked-word head: a dense layer, GELU and LayerNorm, then the classes."""

    def __init__(self, config: RpgcmConfig, classes: int) -> None:
        super().__init__()
        self.dense = nn.Linear(config.hidden_size, config.hidden_size)
        self.norm = nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)
        self.decoder = nn.Linear(config.hidden_size, classes)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.decoder(self.norm(F.gelu(self.dense(hidden))))


class RpgcmForMaskedLM(RpgcmPreTrainedModel):
    """One [MASK] stands for one whole character. Logits are indexed by the characters' token ids."""

    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__(config)
        self.rpgcm = RpgcmModel(config)
        self.head = PredictionHead(config, config.num_characters)
        self.post_init()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **options: Any,
    ) -> MaskedLMOutput:
        """Labels that the head has no class for, such as a character's later pieces, are ignored."""
        output = self.rpgcm(input_ids, attention_mask, token_type_ids, **options, return_dict=True)
        logits = self.head(output.last_hidden_state)
        loss = None
        if labels is not None:
            loss = _mean_loss(logits, labels.masked_fill(labels >= self.config.num_characters, IGNORED))
        return MaskedLMOutput(loss=loss, logits=logits, hidden_states=output.hidden_states)


class _Classifier(RpgcmPreTrainedModel):
    _keys_to_ignore_on_load_unexpected = [r"^head\."]  # noqa: RUF012

    def __init__(self, config: RpgcmConfig, outputs: int, pooled: bool) -> None:
        super().__init__(config)
        self.rpgcm = RpgcmModel(config)
        self.pooler = nn.Linear(config.hidden_size, config.hidden_size) if pooled else None
        self.dropout = nn.Dropout(config.hidden_dropout_prob)
        self.classifier = nn.Linear(config.hidden_size, outputs)
        self.post_init()

    def _classify(
        self, ids: Tensor, mask: Tensor | None, types: Tensor | None, options: dict[str, Any]
    ) -> tuple[Tensor, tuple[Tensor, ...] | None]:
        output = self.rpgcm(ids, mask, types, **options, return_dict=True)
        hidden = output.last_hidden_state
        if self.pooler is not None:
            first = 0 if mask is None else mask.int().argmax(1)  # [CLS], on whichever side the padding is
            hidden = self.pooler(hidden[torch.arange(len(hidden), device=hidden.device), first]).tanh()
        return self.classifier(self.dropout(hidden)), output.hidden_states


class RpgcmForSequenceClassification(_Classifier):
    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__(config, config.num_labels or 2, pooled=True)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **options: Any,
    ) -> SequenceClassifierOutput:
        logits, states = self._classify(input_ids, attention_mask, token_type_ids, options)
        loss = None if labels is None else self.loss_function(labels, logits, self.config)
        return SequenceClassifierOutput(loss=loss, logits=logits, hidden_states=states)


class RpgcmForTokenClassification(_Classifier):
    """Gives logits for every piece. `word_ids()` of the tokenizer's output says whose piece each is."""

    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__(config, config.num_labels or 2, pooled=False)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **options: Any,
    ) -> TokenClassifierOutput:
        logits, states = self._classify(input_ids, attention_mask, token_type_ids, options)
        loss = None if labels is None else _mean_loss(logits, labels)
        return TokenClassifierOutput(loss=loss, logits=logits, hidden_states=states)


class RpgcmForMultipleChoice(_Classifier):
    """Inputs are [B, choices, L]."""

    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__(config, 1, pooled=True)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **options: Any,
    ) -> MultipleChoiceModelOutput:
        mask, types = (None if x is None else x.flatten(0, 1) for x in (attention_mask, token_type_ids))
        logits, states = self._classify(input_ids.flatten(0, 1), mask, types, options)
        logits = logits.view(input_ids.shape[:2])
        loss = None if labels is None else _mean_loss(logits, labels)
        return MultipleChoiceModelOutput(loss=loss, logits=logits, hidden_states=states)


def _mean_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy that is zero, not NaN, when every label is ignored."""
    total = F.cross_entropy(logits.flatten(0, -2).float(), labels.flatten(), reduction="sum")
    return total / (labels != IGNORED).sum().clamp(min=1)
