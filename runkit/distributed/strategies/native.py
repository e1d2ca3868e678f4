"""PyTorch's own ways to train: one device, DDP and FSDP2."""

import warnings
from typing import Any

import torch
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy
from torch import Tensor, nn
from torch.distributed import init_device_mesh
from torch.distributed.fsdp import FSDPModule, MixedPrecisionPolicy, fully_shard, register_fsdp_forward_method
from torch.distributed.tensor import DTensor
from torch.nn.parallel import DistributedDataParallel

from runkit.distributed.shards import Shard
from runkit.distributed.strategies.base import Resumable


class Single(Resumable, SingleDeviceStrategy):
    pass


class Ddp(Resumable, DDPStrategy):
    def _setup_model(self, model: nn.Module) -> DistributedDataParallel:
        """Lightning does this on a side stream, which every later backward pass then has to wait for."""
        warnings.filterwarnings("ignore", "Grad strides do not match")  # of a 1x1 kernel, where they are moot
        # RPGCM's pictures are a buffer of 70 MB, which never changes.
        return DistributedDataParallel(model, forward_sync_buffers=False, gradient_as_bucket_view=True)


class Fsdp2(Resumable, DDPStrategy):
    """Lightning's ModelParallelStrategy would leave the sharding to each module. This does it for all."""

    def model_to_device(self) -> None:
        """`fully_shard` moves one block at a time, so that no device ever holds the whole model."""

    def configure_ddp(self) -> None:
        module: Any = self.lightning_module
        half = torch.bfloat16 if self.precision_plugin.precision == "bf16-mixed" else None
        policy = MixedPrecisionPolicy(half, reduce_dtype=torch.float32, cast_forward_inputs=False)
        mesh = init_device_mesh(self.root_device.type, (self.world_size,))
        for block in (*module.blocks(), module):
            fully_shard(block, mesh=mesh, mp_policy=policy)
        for step in ("training_step", "validation_step"):
            register_fsdp_forward_method(module, step)
        if any(weight.is_meta for weight in module.parameters()):
            module.to_empty(device=self.root_device)
        else:
            module.to(self.root_device)

    def shards(self) -> dict[str, Shard]:
        assert isinstance(self.lightning_module, FSDPModule)
        self.lightning_module.reshard()  # after a validation batch, the root's weights are still gathered
        return super().shards()

    def clip(self, limit: float) -> Tensor:
        norm = super().clip(limit)
        assert isinstance(norm, DTensor)
        return norm.full_tensor()
