"""Training and scoring a network that picks one class for each target: a text, a question or a character."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from lightning.fabric.utilities import move_data_to_device
from torch import Tensor
from torch.nn import functional as F

from runkit.distributed import world
from runkit.distributed.machine import DTYPES
from runkit.errors import SharedError
from runkit.metrics.scores import measure
from runkit.predictions import Prediction
from runkit.train.items import Batch, Items, Probabilities, SortedBatches
from runkit.train.module import Optimization, TrainingModule


def default_tokens(accelerator: str) -> int:
    """The most in one pass, where no setting says."""
    return 16_384 if accelerator == "cuda" else 4096


class ClassifyingModule(TrainingModule):
    """`forward` takes a batch and gives the logits [targets, classes].

    Args:
        expected: The mean number of targets in a micro-batch. Dividing by it, and not by the number found,
            gives every target the same weight however a step is split.
        heldout: The items that are validated, by `metrics`.
    """

    def __init__(
        self, optimization: Optimization, *, expected: float, heldout: Items, metrics: Sequence[str]
    ) -> None:
        super().__init__(optimization)
        self.expected, self.heldout, self.metrics = expected, heldout, metrics

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        losses = F.cross_entropy(self(batch).float(), batch["targets"], reduction="none")
        self.meters.add("train/loss", losses)
        self.meters.count(examples=len(batch["sizes"]), tokens=batch["tokens"])
        return losses.sum() / self.expected

    def validation_step(self, batch: Batch, batch_index: int) -> None:
        logits = self(batch).float()
        self.meters.add("val/loss", F.cross_entropy(logits, batch["targets"], reduction="none"))
        self.meters.outputs += _by_item(logits, batch).items()

    def score_outputs(self, outputs: list[Any]) -> dict[str, float]:
        predictions = self.heldout.predictions(dict(outputs))
        scores = {f"val/{metric}": measure(predictions, metric) for metric in self.metrics}
        return scores | {"val/n": len(predictions)}


@torch.no_grad()
def probabilities(
    network: Callable[[Batch], Tensor],
    batches: Sequence[int],
    source: SortedBatches,
    device: torch.device,
    precision: str,
) -> dict[int, Probabilities]:
    """By item, for some of the batches. The network is whole, on `device`, and in evaluation mode."""
    outputs: dict[int, Probabilities] = {}
    for index in batches:
        batch = move_data_to_device(source[index], device)
        with torch.autocast(device.type, DTYPES[precision], enabled=precision != "32-true"):
            outputs |= _by_item(network(batch).float(), batch)
    return outputs


def predict(
    network: Callable[[Batch], Tensor], items: Items, tokens: int, device: torch.device, precision: str
) -> list[Prediction]:
    """Every rank calls this, takes its turns at the batches, and gets all the predictions."""
    source = SortedBatches(items, tokens)
    mine = probabilities(network, range(world.rank(), len(source), world.size()), source, device, precision)
    outputs = {number: output for part in world.gather(mine) for number, output in part.items()}
    if any(np.isnan(output).any() for output in outputs.values()):
        raise SharedError("the model's output is not finite: use bf16 or fp32, or a lower optimizer.lr")
    return items.predictions(outputs)


def _by_item(logits: Tensor, batch: Batch) -> dict[int, Probabilities]:
    parts = logits.softmax(-1).cpu().split(list(batch["sizes"].values()))
    return {number: part.numpy() for number, part in zip(batch["sizes"], parts, strict=True)}
