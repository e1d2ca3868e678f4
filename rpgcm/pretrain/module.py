"""The Lightning module that pretrains RPGCM."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from rpgcm.model.encoder import Layer
from rpgcm.model.heads import PredictionHead
from rpgcm.model.table import TableEncoder
from rpgcm.pretrain.batch import Batch
from rpgcm.pretrain.costs import training_flops
from rpgcm.pretrain.datasets import KINDS
from rpgcm.pretrain.objective import Objective, Scores
from rpgcm.tokenization.vocabulary import FIRST_CHARACTER, UNK
from runkit.train.meters import Table
from runkit.train.module import Optimization, TrainingModule

# The paper's three losses, and the tasks that make up each.
LOSSES = {"mlm": ("character", "piece"), "loan": ("loan",), "cross": ("pinyin", "glyph")}


class PretrainModule(TrainingModule):
    """Trains on the weighted sum of the masked-language, phonetic-loan and cross-prediction losses.

    Args:
        weights: Of each loss in `LOSSES`.
        expected: Each loss's mean number of targets in a micro-batch. Dividing by it, and not by the number
            found, gives every target the same weight however a step is split, and never divides by zero.
        kinds: Each character class's index into `KINDS`.
        showcase: Called once in each validation, for a table to log.
    """

    def __init__(
        self,
        objective: Objective,
        optimization: Optimization,
        *,
        weights: Mapping[str, float],
        expected: Mapping[str, float],
        kinds: Tensor,
        showcase: Callable[[], Table] | None = None,
    ) -> None:
        super().__init__(optimization)
        self.objective, self.weights, self.expected, self.showcase = objective, weights, expected, showcase
        self.kinds = kinds
        self.probes = {"character"} if objective.probe_characters else set()
        self.train()  # loaded models arrive in evaluation mode, and Lightning would leave them so

    def blocks(self) -> list[nn.Module]:
        return [module for module in self.modules() if isinstance(module, Layer | TableEncoder)]

    def hidden_matrices(self) -> list[Tensor]:
        owners: list[nn.Module] = [module for module in self.modules() if isinstance(module, Layer)]
        owners += [module.dense for module in self.modules() if isinstance(module, PredictionHead)]
        return [weight for owner in owners for weight in owner.parameters() if weight.dim() == 2]

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        scores = self.objective(batch)
        total = torch.zeros((), device=self.device)
        for name, tasks in LOSSES.items():
            losses = sum(scores[task].losses.sum() for task in tasks)
            total = total + self.weights[name] * losses / (self.expected[name] or 1)
            for task in tasks:
                self.meters.add(f"tasks/{task}_loss", scores[task].losses)
                if task not in self.probes:
                    self.meters.add(f"train/{name}_loss", scores[task].losses)
        flops = training_flops(self.objective.model.config, self.objective.classes, batch)
        self.meters.count(characters=batch.characters, tokens=batch.positions, flops=flops)
        return total

    def validation_step(self, batch: Batch, batch_index: int) -> None:
        scores = self.objective(batch)
        if not len(batch.labels["loan"]):
            self._score_characters(scores["character"], batch.labels["character"])
        elif len(batch.labels["character"]):
            self._score_masked_loans(scores["character"], batch.labels["loan"][..., 0])
        else:
            self.meters.add("val/loan_loss", scores["loan"].losses)
            self.meters.add("val/loan_accuracy", scores["loan"].logits.argmax(-1) == 0, "val/loan_n")
        if self.showcase and batch_index == 0:  # here, because only a step has the sharded weights gathered
            self.meters.tables["filled_masks"] = self.showcase()

    def _score_characters(self, scores: Scores, classes: Tensor) -> None:
        right = (scores.logits.argmax(-1) == classes) & (classes != UNK)
        kinds = self.kinds.to(classes.device)[classes]
        for name, chosen in (("han", kinds >= 0), *((name, kinds == i) for i, name in enumerate(KINDS))):
            self.meters.add(f"val/{name}_loss", scores.losses[chosen])
            self.meters.add(f"val/{name}_accuracy", right[chosen], counted_as=f"val/{name}_n")

    def _score_masked_loans(self, scores: Scores, candidates: Tensor) -> None:
        """By the character head, which every model has, so that one with no loan loss can be compared."""
        known = (candidates >= FIRST_CHARACTER) & (candidates < scores.logits.shape[1])
        logits = scores.logits.gather(1, candidates.masked_fill(~known, 0)).masked_fill(~known, -torch.inf)
        self.meters.add("val/masked_loan_accuracy", logits[:, 0] > logits[:, 1:].amax(1))
