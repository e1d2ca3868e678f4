"""The Lightning module of every task."""

from typing import Any

from torch import Tensor, nn

from rpgcm.encoders import encoder_blocks
from rpgcm.tasks.network import TaskNetwork
from runkit.train.classifying import ClassifyingModule
from runkit.train.items import Batch
from runkit.train.module import Optimization


class TaskModule(ClassifyingModule):
    def __init__(self, network: TaskNetwork, optimization: Optimization, **scoring: Any) -> None:
        super().__init__(optimization, **scoring)
        self.network = network
        self.train()  # loaded models arrive in evaluation mode, and Lightning would leave them so

    def blocks(self) -> list[nn.Module]:
        return encoder_blocks(self.network.model)

    def forward(self, batch: Batch) -> Tensor:
        return self.network(batch)
