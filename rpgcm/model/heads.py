"""RPGCM with the task heads that transformers' Auto classes expect."""

from typing import Any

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
from rpgcm.model.loan_head import LoanHead
from rpgcm.model.modeling import Pooler, RpgcmModel, RpgcmOutput, RpgcmPreTrainedModel, pool
from rpgcm.tokenization.vocabulary import MASK

IGNORED = -100


class PredictionHead(nn.Module):
    """BERT's masked-word head: a dense layer, GELU and LayerNorm, then the classes."""

    def __init__(self, config: RpgcmConfig, classes: int) -> None:
        super().__init__()
        self.dense = nn.Linear(config.hidden_size, config.hidden_size)
        self.norm = nn.LayerNorm(config.hidden_size, eps=config.layer_norm_eps)
        self.decoder = nn.Linear(config.hidden_size, classes)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.decoder(self.transform(hidden))

    def transform(self, hidden: Tensor) -> Tensor:
        return self.norm(F.gelu(self.dense(hidden)))


class RpgcmForMaskedLM(RpgcmPreTrainedModel):
    """One [MASK] stands for one whole character. Logits are indexed by the characters' token ids."""

    _tied_weights_keys = {"head.decoder.weight": "rpgcm.embeddings.table.weight"}  # noqa: RUF012

    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__(config)
        self.rpgcm = RpgcmModel(config)
        self.head = PredictionHead(config, config.num_characters)
        self.loan_head = LoanHead(config) if config.by_character else None
        self.post_init()

    def get_output_embeddings(self) -> nn.Module | None:
        return self.head.decoder if self.config.by_character else None

    def set_output_embeddings(self, value: nn.Linear) -> None:
        self.head.decoder = value

    def masked_logits(self, input_ids: Tensor) -> Tensor:
        """At each [MASK] of one text [L]."""
        return self.head(self.rpgcm(input_ids[None]).last_hidden_state[0, input_ids == MASK])

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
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
        return MaskedLMOutput(loss=loss, logits=logits, **_extras(output))


class _Classifier(RpgcmPreTrainedModel):
    _keys_to_ignore_on_load_unexpected = [r"^head\.", r"^loan_head\.", r"^rpgcm\.pooler\."]  # noqa: RUF012

    def __init__(self, config: RpgcmConfig, outputs: int, pooled: bool) -> None:
        super().__init__(config)
        self.rpgcm = RpgcmModel(config, add_pooling_layer=pooled)
        self.pooler = Pooler(config.hidden_size) if pooled and self.rpgcm.pooler is None else None
        self.dropout = nn.Dropout(config.hidden_dropout_prob)
        self.classifier = nn.Linear(config.hidden_size, outputs)
        self.post_init()

    def _classify(
        self, ids: Tensor | None, mask: Tensor | None, types: Tensor | None, options: dict[str, Any]
    ) -> tuple[Tensor, dict[str, Any]]:
        output = self.rpgcm(ids, mask, types, **options, return_dict=True)
        hidden = output.last_hidden_state if output.pooler_output is None else output.pooler_output
        if self.pooler is not None:
            hidden = pool(self.pooler, hidden, mask)
        return self.classifier(self.dropout(hidden)), _extras(output)


class RpgcmForSequenceClassification(_Classifier):
    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__(config, config.num_labels or 2, pooled=True)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **options: Any,
    ) -> SequenceClassifierOutput:
        logits, extras = self._classify(input_ids, attention_mask, token_type_ids, options)
        loss = None if labels is None else self.loss_function(labels, logits, self.config)
        return SequenceClassifierOutput(loss=loss, logits=logits, **extras)


class RpgcmForTokenClassification(_Classifier):
    """Where tokens are pieces, `word_ids()` of the tokenizer's output says whose piece each is."""

    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__(config, config.num_labels or 2, pooled=False)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **options: Any,
    ) -> TokenClassifierOutput:
        logits, extras = self._classify(input_ids, attention_mask, token_type_ids, options)
        loss = None if labels is None else _mean_loss(logits, labels)
        return TokenClassifierOutput(loss=loss, logits=logits, **extras)


class RpgcmForMultipleChoice(_Classifier):
    """Inputs are [B, choices, L]."""

    def __init__(self, config: RpgcmConfig) -> None:
        super().__init__(config, 1, pooled=True)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor | None = None,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **options: Any,
    ) -> MultipleChoiceModelOutput:
        shape = (options["inputs_embeds"] if input_ids is None else input_ids).shape[:2]
        for name in ("inputs_embeds", "position_ids"):
            options[name] = _as_rows(options.get(name))
        ids, mask, types = map(_as_rows, (input_ids, attention_mask, token_type_ids))
        logits, extras = self._classify(ids, mask, types, options)
        logits = logits.view(shape)
        loss = None if labels is None else _mean_loss(logits, labels)
        return MultipleChoiceModelOutput(loss=loss, logits=logits, **extras)


def _as_rows(choices: Tensor | None) -> Tensor | None:
    return None if choices is None else choices.flatten(0, 1)


def _extras(output: RpgcmOutput) -> dict[str, Any]:
    return {"hidden_states": output.hidden_states, "attentions": output.attentions}


def _mean_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy that is zero, not NaN, when every label is ignored."""
    total = F.cross_entropy(logits.flatten(0, -2).float(), labels.flatten(), reduction="sum")
    return total / (labels != IGNORED).sum().clamp(min=1)
