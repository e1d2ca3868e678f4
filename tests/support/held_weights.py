"""What each rank holds of a chat model's weights, as seen from inside a run."""

from unittest.mock import patch

from torch.distributed.tensor import DTensor

from hrtune.module import ChatModule
from rpgcm_cli.training.hrtune import hrtune
from runkit.distributed import world
from runkit.distributed.strategies import zero


def own(weight):
    return (
        weight.to_local().numel()
        if isinstance(weight, DTensor)
        else getattr(weight, "ds_tensor", weight).numel()
    )


def train_and_weigh(config):
    """Each rank's share of the weights, and the most that ZeRO-3 had whole while it loaded; their types."""
    shares, made, whole, dtypes = [], [], [0], set()
    allocate = zero.allocate

    def allocating(weights, dtype):
        allocate(weights, dtype)
        made.extend(weights)
        whole.append(sum(weight.numel() for weight in made))  # a divided weight has no values of its own

    def weigh(module):
        shares.append(sum(map(own, module.parameters())))
        dtypes.update(weight.dtype for weight in module.parameters())

    with patch.object(zero, "allocate", allocating), patch.object(ChatModule, "on_train_start", weigh):
        hrtune(config)
    return world.gather((shares[0], max(whole))), dtypes
