"""The Lightning module that fine-tunes a chat model on its replies."""

from typing import Any

from torch import Tensor, nn

from hrtune.packing import Batch
from runkit.train.module import Optimization, TrainingModule


class ChatModule(TrainingModule):
    """Every reply token of a step weighs the same, however the step is divided among passes and ranks."""

    def __init__(self, network: Any, optimization: Optimization) -> None:
        super().__init__(optimization)
        self.network = network
        # A forward pass multiplies by each weight once, and a backward pass once, or twice if it is trained.
        self._flops = [
            sum((6 if weight.requires_grad else 4) * weight.numel() for weight in part.parameters())
            for part in (network.model.layers, network.lm_head)
        ]
        self.train()

    def blocks(self) -> list[nn.Module]:
        return list(self.network.model.layers)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The summed loss, and each target's own."""
        inputs = {"input_ids": batch["ids"][None], "position_ids": batch["positions"][None]}
        hidden = self.network.model(**inputs, lengths=batch["lengths"], use_cache=False).last_hidden_state
        return self.network.lm_head(hidden[0].index_select(0, batch["predicting"]), batch["labels"])

    def training_step(self, batch: Batch, batch_index: int) -> Tensor:
        total, losses = self(batch)
        self.meters.add("train/loss", losses)
        tokens = len(batch["ids"])
        flops = self._flops[0] * tokens + self._flops[1] * len(losses)
        self.meters.count(examples=len(batch["lengths"]), tokens=tokens, flops=flops)
        return total / batch["share"]

    def validation_step(self, batch: Batch, batch_index: int) -> None:
        losses = self(batch)[1]
        self.meters.add("val/loss", losses, counted_as="val/tokens")
        self.meters.add("val/end_loss", losses[batch["ends"]], counted_as="val/n")
