"""The three pretraining losses. Each head runs only on the positions that it is asked about.

Shapes: T positions, n targets of one task, D hidden size.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rpgcm.model import RpgcmForMaskedLM
from rpgcm.model.composed.model import ComposedModel
from rpgcm.model.kernels import pad_rows
from rpgcm.model.lexicon import Lexicon
from rpgcm.pretrain.batch import Batch, CharacterPlan, PiecePlan
from rpgcm.pretrain.sampling import ClassSample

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

    def score_glyph(self, hidden: Tensor, classes: Tensor, sample: ClassSample | None = None) -> Scores:
        """Glyphs are told apart by their fixed pixels. A learned target could collapse; these cannot."""
        drawn = self.glyph_head(hidden)
        self.shapes = self.shapes.to(drawn.dtype)  # once, and not in every step
        if sample is None:
            return classify(F.linear(drawn, self.shapes), classes)
        right = (drawn[: len(classes)] * self.shapes[classes]).sum(1)
        return classify(*sample.with_targets(F.linear(drawn, self.shapes[sample.classes]), classes, right))


class CharacterObjective(Objective):
    """For the default model, whose tokens are characters."""

    model: ComposedModel

    def forward(self, batch: Batch) -> dict[str, Scores]:
        model, packed, labels = self.model, batch.packed, batch.labels
        plan: CharacterPlan = batch.plan
        composed = model.composer(plan.distinct)
        loans, choices, _ = labels["loan"].shape
        length = len(packed.inputs)
        # In one gather, since the gradient of each is as large as the table.
        gathered = composed.vectors.index_select(0, plan.places)
        text, candidates, targets = gathered.split([length, loans * choices, len(labels["character"])])
        at = _states_by_task(
            batch, partial(model.encode, packed, text, composed.features, plan.places[:length])
        )
        loan_logits = model.network.loan_head(at["loan"][:loans], candidates.unflatten(0, (loans, choices)))
        return {
            "character": self._score_characters(at["character"], batch, composed.vectors, targets),
            "piece": Scores(targets.new_zeros(0), targets.new_zeros(0)),
            "pinyin": self.score_pinyin(at["pinyin"], labels["pinyin"]),
            "glyph": self.score_glyph(at["glyph"], labels["glyph"], plan.sample),
            "loan": classify(loan_logits, plan.places.new_zeros(loans)),
        }

    def _score_characters(self, hidden: Tensor, batch: Batch, table: Tensor, targets: Tensor) -> Scores:
        """`targets` [n, D] are the vectors of the right answers."""
        decoder, classes, sample = self.model.decoder, batch.labels["character"], batch.plan.sample
        hidden = self.model.network.head.transform(hidden)
        if sample is None:
            return classify(decoder(hidden, table), classes)
        logits = decoder(hidden, table, sample.classes)
        right = (hidden[: len(classes)] * targets).sum(1) + decoder.bias[classes]
        return classify(*sample.with_targets(logits, classes, right))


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
        encoder, packed, labels = self.model.rpgcm, batch.packed, batch.labels
        plan: PiecePlan = batch.plan
        features = encoder.embeddings(plan.distinct)
        text, of_candidates = plan.places.tensor_split([len(packed.inputs)])
        pieces = encoder.input_fusion(features[pad_rows(of_candidates)])[0][: len(of_candidates)]

        def encode(wanted: Tensor) -> Tensor:
            return encoder.encode(packed, features, text, plan.pooling, wanted=wanted).last_hidden_state

        at = _states_by_task(batch, encode)
        return {
            "character": classify(self.character_logits(at["character"]), labels["character"]),
            "piece": classify(self.piece_head(at["piece"]), labels["piece"]),
            "pinyin": self.score_pinyin(at["pinyin"], labels["pinyin"]),
            "glyph": self.score_glyph(at["glyph"], labels["glyph"]),
            "loan": self.score_loan(at["loan"], batch, pieces),
        }

    def character_logits(self, hidden: Tensor) -> Tensor:
        return self.model.head(hidden.detach() if self.probe_characters else hidden)

    def score_loan(self, hidden: Tensor, batch: Batch, pieces: Tensor) -> Scores:
        """InfoNCE on cosines between the loan in its sentence and each candidate (the sum of its pieces)."""
        loans, choices, _ = batch.labels["loan"].shape
        sums = pieces.new_zeros(loans * choices, pieces.shape[-1]).index_add(0, batch.plan.owners, pieces)
        cosines = F.cosine_similarity(
            self.loan_head(hidden)[:loans, None].float(), sums.unflatten(0, (loans, choices)).float(), dim=-1
        )
        return classify(cosines / self.temperature, batch.plan.owners.new_zeros(loans))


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
