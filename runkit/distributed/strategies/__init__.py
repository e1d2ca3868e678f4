"""Lightning's strategies, each able to say which part of the training state a rank holds."""

from lightning.fabric.plugins.environments import TorchElasticEnvironment

from runkit.distributed.layout import Layout
from runkit.distributed.strategies.base import Resumable
from runkit.distributed.strategies.native import Ddp, Fsdp2, Single

__all__ = ["Resumable", "make_strategy"]


def make_strategy(layout: Layout) -> Resumable:
    if layout.strategy == "single":
        return Single("cuda:0" if layout.accelerator == "cuda" else "cpu")
    environment = TorchElasticEnvironment()  # `launch` sets its variables, whoever started the ranks
    if layout.strategy == "ddp":
        return Ddp(cluster_environment=environment)
    if layout.strategy == "fsdp2":
        return Fsdp2(cluster_environment=environment)
    from runkit.distributed.strategies.zero import Zero

    return Zero(layout, environment)
