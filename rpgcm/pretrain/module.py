"""The Lightning module that pretrains RPGCM."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from rpgcm.model.encoder import Layer
from rpgcm.model.table import TableEncoder
from rpgcm.pretrain.batch import Batch
from rpgcm.pretrain.costs import training_flops
from rpgcm.pretrain.objective import Objective
from rpgcm.tokenization.vocabulary import UNK
from runkit.meters import Table
from runkit.module import Optimization, TrainingModule

# The paper's three losses, and the tasks that make up each.
LOSSES = {"mlm": ("character", "piece"), "loan": ("loan",), "cross": ("pinyin", "glyph")}


class PretrainModule(TrainingModule):
    """Trains on the weighted sum of the masked-language, phonetic-loan and cross-prediction losses.

    Args:
        weights: Of each loss in `LOSSES`.
        expected: Each loss's mean number of targets in a micro-batch. Dividing by it, and not by the number
            found, gives every target the same weight however a step is split, and never divides by zero.
        showcase: Called once in each validation, for a table to log.
    """

    def __init__(
        self,
        objective: Objective,
        optimization: Optimization,
        *,
        weights: Mapping[str, float],
        expected: Mapping[str, float],
        showcase: Callable[[], Table] | None = None,
    ) -> None:
        super().__init__(optimization)
        self.objective, self.weights, self.expected, self.showcase = objective, weights, expected, showcase
        self.probes = {"character"} if objective.probe_characters else set()
        self.train()  # loaded models arrive in evaluation mode, and Lightning would leave them so

    def blocks(self) -> list[nn.Module]:
        return [module for module in self.modules() if isinstance(module, Layer | TableEncoder)]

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
        flops = training_flops(self.objective.model.config, batch)
        self.meters.count(characters=batch.characters, tokens=batch.positions, flops=flops)
        return total

    def validation_step(self, batch: Batch, batch_index: int) -> None:
        scores = self.objective(batch)
        characters, loans, classes = scores["character"], scores["loan"], batch.labels["character"]
        right = (characters.logits.argmax(-1) == classes) & (classes != UNK)
        self.meters.add("val/han_loss", characters.losses)
        self.meters.add("val/han_accuracy", right, counted_as="val/han_n")
        self.meters.add("val/loan_loss", loans.losses)
        self.meters.add("val/loan_accuracy", loans.logits.argmax(-1) == 0, counted_as="val/loan_n")
        if self.showcase and batch_index == 0:  # here, because only a step has the sharded weights gathered
            self.meters.tables["filled_masks"] = self.showcase()
