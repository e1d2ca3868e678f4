"""Which devices a run uses and how, checked against what srun or torchrun really started."""

import os
from dataclasses import dataclass

import torch
from lightning.fabric.plugins.environments import SLURMEnvironment

from runkit.distributed.machine import pick_accelerator, pick_precision
from runkit.errors import UserError


@dataclass(frozen=True)
class Layout:
    strategy: str = "single"  # or "ddp", "fsdp2", "zero2", "zero3"
    accelerator: str = "cpu"
    precision: str = "32-true"
    devices: int = 1  # on each node
    nodes: int = 1
    offload: bool = False

    def __post_init__(self) -> None:
        if (self.strategy, self.precision) == ("fsdp2", "16-mixed"):
            raise UserError(
                "trainer=fsdp2 has no loss scaling for fp16: use bf16-mixed, 32-true or trainer=zero3"
            )

    @property
    def ranks(self) -> int:
        return self.devices * self.nodes

    def __str__(self) -> str:
        device = "GPU" if self.accelerator == "cuda" else "CPU rank"
        text = f"1 {device}" if self.ranks == 1 else f"{self.ranks} {device}s"
        if self.strategy != "single":
            text += f" under {self.strategy}"
        if self.offload:
            text += " with offload"
        return f"{text}, in {self.precision}"


def rank_variables() -> dict[str, str] | None:
    """torchrun's variables for this process, if torchrun started it or srun started it among others."""
    env = os.environ
    names = ("RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")
    if all(name in env for name in names):
        return {name: env[name] for name in names}
    if (tasks := int(env.get("SLURM_STEP_NUM_TASKS", 1))) == 1:
        return None
    spread = env["SLURM_STEP_TASKS_PER_NODE"]  # such as "8(x4)"
    if "," in spread:
        raise UserError(f"srun spread its {tasks} tasks unevenly ({spread}): use --ntasks-per-node")
    # Jobs that share a node need different ports, and so do the steps of one job.
    port = 15_000 + (int(env["SLURM_JOB_ID"]) + 997 * int(env["SLURM_STEP_ID"])) % 15_000
    master = SLURMEnvironment.resolve_root_node_address(env["SLURM_STEP_NODELIST"])
    return {
        "RANK": env["SLURM_PROCID"],
        "LOCAL_RANK": env["SLURM_LOCALID"],
        "WORLD_SIZE": str(tasks),
        "LOCAL_WORLD_SIZE": spread.partition("(")[0],
        "MASTER_ADDR": env.get("MASTER_ADDR", master),
        "MASTER_PORT": env.get("MASTER_PORT", str(port)),
    }


def plan_layout(
    *, strategy: str, accelerator: str, precision: str, devices: int | None, nodes: int | None, offload: bool
) -> Layout:
    """Fill in what was left open. Refuse numbers that disagree, which would hang a job or idle its GPUs."""
    accelerator = pick_accelerator(accelerator)
    precision = pick_precision(precision, accelerator)
    gpus = torch.cuda.device_count() if accelerator == "cuda" else 0

    if started := rank_variables():
        per_node, ranks = int(started["LOCAL_WORLD_SIZE"]), int(started["WORLD_SIZE"])
        if strategy == "single" and ranks > 1:
            raise UserError(f"trainer=single is 1 process, but {ranks} were started: try trainer=ddp")
        if devices not in (None, per_node):
            raise UserError(f"trainer.devices={devices}, but each node runs {per_node} tasks")
        if nodes not in (None, ranks // per_node):
            raise UserError(f"trainer.nodes={nodes}, but the tasks run on {ranks // per_node}")
        if gpus and (gpus < per_node or (gpus > per_node and not devices and strategy != "single")):
            raise UserError(
                f"each node runs {per_node} tasks, but a task sees {gpus} GPUs: give --ntasks-per-node and "
                "--gpus-per-node the same number, or leave GPUs idle by setting trainer.devices"
            )
        return Layout(strategy, accelerator, precision, per_node, ranks // per_node, offload)

    allocated = int(os.environ.get("SLURM_JOB_NUM_NODES", 1))
    if (wanted := nodes or allocated) > 1:
        asked = f"trainer.nodes={nodes}" if nodes else f"SLURM allocated {wanted} nodes"
        raise UserError(
            f"{asked}, but only 1 process was started: start one for each device with srun or torchrun, "
            "or set trainer.nodes=1"
        )
    devices = devices or (1 if strategy == "single" else gpus or 1)
    if 0 < gpus < devices:
        raise UserError(f"trainer.devices={devices}, but PyTorch sees {gpus} GPUs")
    return Layout(strategy, accelerator, precision, devices, 1, offload)


def intended_layouts(
    *, strategy: str, accelerator: str, precision: str, devices: int | None, nodes: int | None, offload: bool
) -> list[Layout]:
    """For a dry run. On a login node there is no GPU to ask, so one with bf16 is assumed."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    kinds = [accelerator]
    if accelerator == "auto":
        kinds = ["cuda"] if gpus or precision == "16-mixed" else ["cuda", "cpu"]
    layouts = []
    for kind in kinds:
        picked = (
            "bf16-mixed"
            if (kind, precision, gpus) == ("cuda", "auto", 0)
            else pick_precision(precision, kind)
        )
        every_gpu = gpus if kind == "cuda" and strategy != "single" else 0
        layouts.append(Layout(strategy, kind, picked, devices or every_gpu or 1, nodes or 1, offload))
    return layouts
