"""The memory that a rank needs under each strategy, from the size of the model and of its activations."""

from dataclasses import dataclass
from typing import NamedTuple

from runkit.distributed.layout import Layout

GIB = 2**30
ZERO_BUCKET = 50_000_000  # values that DeepSpeed reduces or gathers at once
_ZERO_LIVE = 10**9  # weights that ZeRO-3 leaves gathered, to save fetching them again
_PROCESS = 1.1 * GIB  # Python, PyTorch and the other libraries
_CUDA_CONTEXT = 0.7 * GIB
_NCCL = 0.5 * GIB
_HEAP = 1.25  # what malloc holds, over what is in use


@dataclass(frozen=True)
class Workload:
    trained: int  # weights
    frozen: int
    gathered: int  # the most weights that a sharded rank holds whole at one time
    activation_bytes: float  # at their peak, for one micro-batch
    built_whole: bool = True  # in each rank's host memory, before it is divided
    with_one_moment: int = 0  # trained weights that Muon takes


class Footprint(NamedTuple):
    device: int  # bytes on a GPU, or all the bytes of a CPU rank
    offloaded: int  # bytes of the host's that a GPU's rank needs for its optimizer


def footprint(work: Workload, layout: Layout) -> Footprint:
    value, ranks = 4 if layout.precision == "32-true" else 2, layout.ranks
    weights = work.trained + work.frozen
    movable = stepping = 0.0  # what offload moves to the host; what exists only in the optimizer's step
    # Weights, gradients and the optimizer's moments in fp32.
    whole_state = 16 * work.trained - 4 * work.with_one_moment + 4 * work.frozen
    if layout.strategy in ("single", "ddp"):
        state: float = whole_state
        if value == 2:  # autocast's copy of the weights
            state += 2 * work.trained
    elif layout.strategy == "fsdp2":
        state = whole_state / ranks + (2 * value + 4) * work.gathered
    else:
        # The optimizer's fp32 weights, gradients and moments, beside the module's own weights.
        movable, stepping = 16 * work.trained / ranks, 4 * work.trained / ranks
        state = 2 * 4 * min(ZERO_BUCKET, work.trained)
        if layout.strategy == "zero2":
            state += value * weights
        else:
            state += value * max(min(weights, _ZERO_LIVE), work.gathered)
            movable += value * weights / ranks

    if layout.accelerator == "cpu":
        built = 4 * weights if work.built_whole and layout.strategy not in ("single", "ddp") else 0
        return Footprint(
            int(_PROCESS + built + state + movable + stepping + _HEAP * work.activation_bytes), 0
        )
    state += _CUDA_CONTEXT if layout.strategy == "single" else _CUDA_CONTEXT + _NCCL
    if layout.offload:
        return Footprint(int(state + work.activation_bytes), int(movable + stepping))
    return Footprint(int(state + movable + max(stepping, work.activation_bytes)), 0)
