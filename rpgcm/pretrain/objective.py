"""The three pretraining losses. Each head runs only on the positions that it is asked about.

Shapes: T positions, n targets of one task, D hidden size, K candidates for a loan, P pieces of a candidate.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rpgcm.model import RpgcmForMaskedLM
from rpgcm.model.composed.model import ComposedModel
from rpgcm.model.kernels import pad_rows
from rpgcm.model.lexicon import Lexicon
from rpgcm.pretrain.batch import Batch
from rpgcm.tokenization.vocabulary import PAD

# The length of each glyph's vector in the glyph head: it sets how fast that head's logits can grow.
_SHAPE_SCALE = 8.0


@dataclass
class Scores:
    """For each target of a task: its loss in nats, and the logits that it came from."""

    losses: Tensor
    logits: Tensor


class Objective(nn.Module):
    """A model with the heads that only pretraining needs. `forward` gives each task's `Scores`."""

    slots: Tensor
    shapes: Tensor
    probe_characters = False  # whether the character head learns from the encoder but does not train it

    def __init__(self, model: Any, lexicon: Lexicon) -> None:
        super().__init__()
        self.model, self.classes = model, lexicon.vocabulary.num_classes
        shapes = _SHAPE_SCALE * lexicon.shapes(np.arange(self.classes))
        self.register_buffer("slots", torch.from_numpy(lexicon.slots), persistent=False)
        self.register_buffer("shapes", torch.from_numpy(shapes).bfloat16(), persistent=False)
        self.pinyin_head = _silent_head(model.config.hidden_size, 3 * len(lexicon.pinyin_symbols))
        self.glyph_head = _silent_head(model.config.hidden_size, shapes.shape[1])

    def score_pinyin(self, hidden: Tensor, reading_ids: Tensor) -> Scores:
        """The likelihood of any one of the character's readings: initial, final and tone together."""
        log_p = (
            self.pinyin_head(hidden)[: len(reading_ids)].unflatten(-1, (3, -1)).float().log_softmax(-1)
        )  # [n, 3, symbols]
        slots = self.slots[reading_ids].unflatten(-1, (-1, 3)).transpose(1, 2)  # [n, 3, 6]
        by_reading = log_p.gather(2, slots).sum(1).masked_fill(slots[:, 0] == 0, -torch.inf)
        return Scores(-by_reading.logsumexp(-1), log_p)

    def score_glyph(self, hidden: Tensor, classes: Tensor) -> Scores:
        """Glyphs are told apart by their fixed pixels. A learned target could collapse; these cannot."""
        drawn = self.glyph_head(hidden)
        self.shapes = self.shapes.to(drawn.dtype)  # once, and not in every step
        return classify(F.linear(drawn, self.shapes), classes)


class CharacterObjective(Objective):
    """For the default model, whose tokens are characters."""

    model: ComposedModel

    def forward(self, batch: Batch) -> dict[str, Scores]:
        model, packed, labels = self.model, batch.packed, batch.labels
        # The loans' candidates are composed with the text. Each is one token.
        candidates = labels["loan"][..., 0] if len(labels["loan"]) else labels["loan"].view(0, 1)
        inputs = torch.cat([packed.inputs, model.composer.inputs[candidates.flatten()]])
        table, composed = model.composer(inputs, F.pad(batch.rowless, (0, candidates.numel())))
        vectors = composed.vectors[len(packed.inputs) :].unflatten(0, candidates.shape)
        at = _states_by_task(batch, lambda wanted: model.encode(packed, composed, wanted))
        loan_logits = model.network.loan_head(at["loan"][: len(candidates)], vectors)
        return {
            "character": classify(model.logits(at["character"], table), labels["character"]),
            "piece": Scores(table.new_zeros(0), table.new_zeros(0)),
            "pinyin": self.score_pinyin(at["pinyin"], labels["pinyin"]),
            "glyph": self.score_glyph(at["glyph"], labels["glyph"]),
            "loan": classify(loan_logits, candidates.new_zeros(len(candidates))),
        }


class PieceObjective(Objective):
    """For the paper's model, whose tokens are pieces."""

    model: RpgcmForMaskedLM

    def __init__(
        self, model: RpgcmForMaskedLM, lexicon: Lexicon, *, temperature: float, probe_characters: bool
    ) -> None:
        super().__init__(model, lexicon)
        self.temperature, self.probe_characters = temperature, probe_characters
        size = model.config.hidden_size
        self.piece_head = _silent_head(size, model.config.num_pieces)
        self.loan_head = nn.Linear(size, size, bias=False)

    def forward(self, batch: Batch) -> dict[str, Scores]:
        encoder, packed = self.model.rpgcm, batch.packed
        # The loans' candidates go through the embeddings with the text, to share its distinct inputs.
        candidates = batch.labels["loan"]
        candidate_inputs = encoder.embeddings.inputs[candidates[candidates != PAD]]
        features, rows = encoder.embeddings(torch.cat([packed.inputs, candidate_inputs]))
        text_rows, candidate_rows = rows.split([len(packed.inputs), len(candidate_inputs)])
        candidate_pieces = encoder.input_fusion(features[pad_rows(candidate_rows)])[0][: len(candidate_rows)]

        at = _states_by_task(
            batch, lambda wanted: encoder.encode(packed, features, text_rows, wanted=wanted).last_hidden_state
        )
        labels = batch.labels
        return {
            "character": classify(self.character_logits(at["character"]), labels["character"]),
            "piece": classify(self.piece_head(at["piece"]), labels["piece"]),
            "pinyin": self.score_pinyin(at["pinyin"], labels["pinyin"]),
            "glyph": self.score_glyph(at["glyph"], labels["glyph"]),
            "loan": self.score_loan(at["loan"], labels["loan"], candidate_pieces),
        }

    def character_logits(self, hidden: Tensor) -> Tensor:
        return self.model.head(hidden.detach() if self.probe_characters else hidden)

    def score_loan(self, hidden: Tensor, candidates: Tensor, pieces: Tensor) -> Scores:
        """InfoNCE on cosines between the loan in its sentence and each candidate (the sum of its pieces)."""
        if not len(candidates):
            candidates = candidates.view(0, 1, 1)
        table = pieces.new_zeros(*candidates.shape, pieces.shape[-1]).index_put((candidates != PAD,), pieces)
        cosines = F.cosine_similarity(
            self.loan_head(hidden)[: len(table), None].float(), table.sum(2).float(), dim=-1
        )
        return classify(cosines / self.temperature, candidates.new_zeros(len(candidates)))


def classify(logits: Tensor, labels: Tensor) -> Scores:
    """Rows of `logits` beyond the labels are padding."""
    logits = logits[: len(labels)]
    return Scores(F.cross_entropy(logits.float(), labels, reduction="none"), logits)


def _silent_head(inputs: int, outputs: int) -> nn.Linear:
    """Starts at zero, so that it sends a pretrained encoder no noise at first."""
    head = nn.Linear(inputs, outputs)
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    return head


def _states_by_task(batch: Batch, encode: Callable[[Tensor], Tensor]) -> dict[str, Tensor]:
    """A task with no targets still runs, on zero rows, so that every parameter always has a gradient."""
    where = [pad_rows(indices) for indices in batch.where.values()]
    return dict(zip(batch.where, encode(torch.cat(where)).split(list(map(len, where))), strict=True))
