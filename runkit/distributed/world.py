"""The ranks of a run, and how they agree. In a single process every function here is trivial.

Ranks talk over a CPU group of their own, so that agreeing never waits for a GPU.
"""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from runkit.errors import SharedError, UserError, full_disk

Value = TypeVar("Value")
_control: Any = None
# NCCL's own ten minutes would also limit the wait for a node that is still downloading a model.
_PATIENCE = timedelta(minutes=30)


def join(accelerator: str) -> None:
    """Meet the other ranks, as torchrun's environment variables describe them."""
    global _control
    if accelerator == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
        dist.init_process_group("nccl", timeout=_PATIENCE, device_id=device)
    else:
        dist.init_process_group("gloo", timeout=_PATIENCE)
    _control = dist.new_group(backend="gloo", timeout=_PATIENCE)
    atexit.register(dist.destroy_process_group)


def abandon() -> None:
    """For a rank that fails alone: taking leave would wait for the others, which are waiting for it."""
    atexit.unregister(dist.destroy_process_group)


def joined() -> bool:
    return _control is not None


def rank() -> int:
    return dist.get_rank() if joined() else 0


def size() -> int:
    return dist.get_world_size() if joined() else 1


def gather(value: Value) -> list[Value]:
    """Every rank's value, in the order of the ranks."""
    values = [value] * size()
    if size() > 1:
        dist.all_gather_object(values, value, group=_control)
    return values


def largest(*numbers: int) -> list[int]:
    """The maximum of each number over the ranks. Cheap enough for every batch."""
    maxima = torch.tensor(numbers)
    if size() > 1:
        dist.all_reduce(maxima, dist.ReduceOp.MAX, group=_control)
    return maxima.tolist()


@contextmanager
def together() -> Iterator[None]:
    """Leave the block on all ranks at once, and with one rank's `UserError` or `OSError` on all.

    The block itself must not wait for other ranks.
    """
    failure: Exception | None = None
    mine = ""
    try:
        yield
    except UserError as error:
        failure, mine = error, str(error)
    except OSError as error:
        failure, mine = error, full_disk(error) or str(error)
    for message in gather(mine):
        if message:
            raise SharedError(message) from failure
