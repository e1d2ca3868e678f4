"""The Lightning module that trains EVERGREEN."""

from typing import Any

from torch import Tensor, nn

from rpgcm.encoders import encoder_blocks
from rpgcm.evergreen.network import Evergreen
from runkit.train.classifying import ClassifyingModule
from runkit.train.items import Batch
from runkit.train.module import Optimization


class EvergreenModule(ClassifyingModule):
    """The encoder learns at `encoder_lr`, and the head at the optimization's own rate."""

    def __init__(
        self, network: Evergreen, optimization: Optimization, *, encoder_lr: float, **scoring: Any
    ) -> None:
        super().__init__(optimization, metrics=["accuracy"], **scoring)
        self.network, self.encoder_lr = network, encoder_lr
        self.train()  # loaded models arrive in evaluation mode, and Lightning would leave them so

    def blocks(self) -> list[nn.Module]:
        return encoder_blocks(self.network.encoder)

    def peak_lr(self, name: str) -> float:
        return self.encoder_lr if name.startswith("network.encoder.") else self.optimization.lr

    def forward(self, batch: Batch) -> Tensor:
        return self.network(batch)
