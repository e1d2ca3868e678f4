"""The Lightning module that pretrains RPGCM."""

from collections.abc import Mapping

import torch
from torch import Tensor

from rpgcm.pretrain.batch import Batch
from rpgcm.pretrain.objective import Objective
from rpgcm.tokenization.vocabulary import UNK
from runkit.module import Optimization, TrainingModule

# The paper's three losses, and the tasks that make up each.
LOSSES = {"mlm": ("character", "piece"), "loan": ("loan",), "cross": ("pinyin", "glyph")}


class PretrainModule(TrainingModule):
    """Trains on the weighted sum of the masked-language, phonetic-loan and cross-prediction losses.

    Args:
        weights: Of each loss in `LOSSES`.
        expected: Each loss's mean number of targets in a micro-batch. Dividing by it, and not by the number
            found, gives every target the same weight however a step is split, and never divides by zero.
    """

    def __init__(
        self,
        objective: Objective,
        optimization: Optimization,
        *,
        weights: Mapping[str, float],
        expected: Mapping[str, float],
    ) -> None:
        super().__init__(optimization)
        self.objective, self.weights, self.expected = objective, weights, expected
        self.probes = {"character"} if objective.probe_characters else set()
        self.train()  # loaded models arrive in evaluation mode, and Lightning would leave them so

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
        self.meters.count(characters=batch.characters, positions=batch.positions)
        return total

    def validation_step(self, batch: Batch, batch_index: int) -> None:
        scores = self.objective(batch)
        characters, loans, classes = scores["character"], scores["loan"], batch.labels["character"]
        right = (characters.logits.argmax(-1) == classes) & (classes != UNK)
        self.meters.add("val/han_loss", characters.losses)
        self.meters.add("val/han_accuracy", right, counted_as="val/han_n")
        self.meters.add("val/loan_loss", loans.losses)
        self.meters.add("val/loan_accuracy", loans.logits.argmax(-1) == 0, counted_as="val/loan_n")
