"""DeepSpeed's ZeRO stages 2 and 3, on GPUs or CPUs."""

import gc
import logging
import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch
from lightning.fabric.plugins import ClusterEnvironment
from lightning.pytorch.strategies import DeepSpeedStrategy
from torch import Tensor

from runkit.distributed.footprint import ZERO_BUCKET
from runkit.distributed.layout import Layout
from runkit.distributed.machine import DTYPES
from runkit.distributed.shards import Shard, allocate, buffer_shards
from runkit.distributed.strategies.base import MOMENTS, Resumable
from runkit.errors import import_extra

_LOSS_SCALE = ("cur_scale", "cur_iter", "last_overflow_iter", "cur_hysteresis")


class Zero(Resumable, DeepSpeedStrategy):
    """In 16 bits, the module is cast to them, and the optimizer keeps its share of the weights in fp32."""

    def __init__(self, layout: Layout, environment: ClusterEnvironment) -> None:
        gc.collect()  # an earlier run's optimizer lies in reference cycles, and on the GPU
        os.environ.setdefault("DS_ACCELERATOR", layout.accelerator)
        self.deepspeed = import_extra("deepspeed", "deepspeed")
        logging.getLogger("DeepSpeed").setLevel(logging.ERROR)
        warnings.filterwarnings("ignore", "`torch.distributed.* is deprecated", FutureWarning)  # DeepSpeed's
        # CPU ranks would first compile a shared-memory transport. gloo does.
        self.deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False

        self.dtype = DTYPES[layout.precision]
        self.stage = int(layout.strategy.removeprefix("zero"))
        zero: dict[str, Any] = {
            "stage": self.stage,
            "overlap_comm": layout.accelerator == "cuda",
            "reduce_bucket_size": ZERO_BUCKET,
            "allgather_bucket_size": ZERO_BUCKET,
        }
        if layout.offload:
            host = {"device": "cpu", "pin_memory": layout.accelerator == "cuda"}
            zero |= {"offload_optimizer": host} | ({"offload_param": host} if self.stage == 3 else {})
        config = {
            "zero_optimization": zero,
            "train_micro_batch_size_per_gpu": 1,  # only its own statistics use this
            "zero_force_ds_cpu_optimizer": False,  # PyTorch's fused AdamW needs no compiler
            "data_types": {"grad_accum_dtype": "fp32"},
        }
        DeepSpeedStrategy.__init__(self, config=config, cluster_environment=environment)

    @property
    def zero(self) -> Any:
        """DeepSpeed's optimizer, which wraps Adam."""
        return self.optimizers[0]

    @property
    def adam(self) -> torch.optim.Optimizer:
        return self.zero.optimizer

    @property
    def root_device(self) -> torch.device:
        return torch.device(super().root_device.type, self.local_rank)  # DeepSpeed wants a CPU numbered too

    def setup_environment(self) -> None:
        # Lightning's would refuse a CPU.
        assert self.accelerator is not None
        self.accelerator.setup_device(self.root_device)
        self.set_world_ranks()
        self.deepspeed.init_distributed(self._get_process_group_backend(), verbose=False)

    def init_deepspeed(self) -> None:
        module: Any = self.lightning_module
        assert self.config is not None
        self.config["gradient_clipping"] = module.optimization.clip
        for block in module.blocks():
            # Not a trained one: if its inputs are ids, DeepSpeed frees it before its backward pass has run.
            if self.stage == 3 and not any(weight.requires_grad for weight in block.parameters()):
                self.deepspeed.utils.set_z3_leaf_module(block, True)
        # A module on the meta device gets its memory a layer at a time, each divided before the next.
        for layer in module.modules():
            if waiting := [weight for weight in layer.parameters(recurse=False) if weight.is_meta]:
                allocate(waiting, self.dtype)  # DeepSpeed casts no weight that is already divided
                self.deepspeed.zero.Init(layer, config_dict_or_path=self.config, dtype=self.dtype)
        self._initialize_deepspeed_train(module)

    def backward(self, closure_loss: Tensor, optimizer: Any, *args: Any, **kwargs: Any) -> Tensor:
        # Lightning has divided the loss by the number of micro-batches, and DeepSpeed would do so again.
        return super().backward(closure_loss, optimizer, *args, scale_wrt_gas=False, **kwargs)

    def release(self) -> None:
        engine: Any = self.model
        engine.destroy()  # or its hooks and DeepSpeed's globals keep every run of a suite on the GPU

    def clip(self, limit: float) -> None:
        return None

    def optimizer_step(self, optimizer: Any, closure: Callable[[], Any], *args: Any, **kwargs: Any) -> None:
        engine: Any = self.model
        stepping = engine.is_gradient_accumulation_boundary()
        super().optimizer_step(optimizer, closure, *args, **kwargs)
        if stepping:
            norm = torch.inf if self.zero.overflow else engine.get_global_grad_norm()
            engine.module.record_gradient_norm(torch.as_tensor(norm).to(self.root_device))

    def shards(self) -> dict[str, Shard]:
        module = self.lightning_module
        assert module is not None
        shards = buffer_shards(module)
        for name, weight in module.named_parameters():
            shards |= (
                self._stage_3_shards(name, weight) if self.stage == 3 else self._stage_2_shards(name, weight)
            )
        return shards

    def _stage_2_shards(self, name: str, weight: Any) -> dict[str, Shard]:
        """A group's weights lie end to end and are cut in equal parts, so a rank holds few of them."""
        if not weight.requires_grad:
            return {name: Shard.of(weight)}
        if (held := weight._hp_mapping) is None:
            return {}
        master = self.zero.single_partition_of_fp32_groups[held.param_group_index]
        there = held.hp_fragment_address
        return self._master_shards(
            name, weight.shape, held.lp_fragment_address.start, master, there.start, there.numel
        )

    def _stage_3_shards(self, name: str, weight: Any) -> dict[str, Shard]:
        """Each weight is padded and cut in equal parts."""
        start = self.global_rank * weight.ds_tensor.ds_numel
        count = max(min(weight.ds_tensor.ds_numel, weight.ds_numel - start), 0)
        if not weight.requires_grad:
            return {name: Shard(tuple(weight.ds_shape), start, weight.ds_tensor.detach()[:count])}
        group, offset, _ = self.zero.grad_position[self.zero.get_param_id(weight)]
        master = self.zero.fp32_partitioned_groups_flat[group]
        return self._master_shards(name, weight.ds_shape, start, master, offset, count)

    def _master_shards(
        self, name: str, shape: torch.Size, start: int, master: Tensor, offset: int, count: int
    ) -> dict[str, Shard]:
        state = self.adam_state(master)
        flats = {name: master} | {f"{moment}/{name}": state[moment] for moment in MOMENTS}
        return {
            key: Shard(tuple(shape), start, flat.detach()[offset : offset + count])
            for key, flat in flats.items()
        }

    def counters(self) -> dict[str, Any]:
        scaler = self.zero.loss_scaler
        scale = {name: getattr(scaler, name) for name in _LOSS_SCALE} if scaler.dynamic else {}
        return super().counters() | {"deepspeed_scaler": scale}

    def restore(self, counters: Mapping[str, Any]) -> None:
        super().restore(counters)
        if self.zero.loss_scaler.dynamic:
            vars(self.zero.loss_scaler).update(counters.get("deepspeed_scaler", {}))
        # The module's own weights follow the optimizer's.
        if self.stage == 2:
            self.zero.update_lp_params()
            return
        self.zero.checkpoint_event_prologue()
        for group in range(len(self.zero.fp32_partitioned_groups_flat)):
            self.zero._reassign_or_swap_out_partitioned_parameters(group)
        self.zero.checkpoint_event_epilogue()
