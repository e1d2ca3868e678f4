"""What tests/runkit/distributed/test_launch.py has two ranks do."""

import gc
import os
import resource
import signal
import weakref

import pytest
import torch
from toy import Line, train

from runkit.distributed import world
from runkit.distributed.layout import Layout
from runkit.errors import SharedError
from runkit.runs.loggers import Tracking
from runkit.runs.run import start_run
from runkit.runs.run_folder import saved_checkpoints
from runkit.train.signals import Stopped

DDP = Layout("ddp", devices=2)


def go_wrong_on_rank_1(root):
    """Each time, both ranks must leave together, and be fit for the next trial."""
    found = {}

    with start_run(root / f"clock-{world.rank()}", {}, Tracking()) as run:
        found["shared"] = world.gather((run.folder.name, len(run.loggers)))

    unbroken, resumed = Line(), Line()
    found["metrics"] = train(unbroken, root / "unbroken", DDP, accumulation=1).metrics
    with pytest.raises(Stopped) as stopped:  # only rank 1 has the odd micro-batches
        train(Line(signal_at=5), root / "signalled", DDP, accumulation=1)
    train(resumed, root / "signalled", DDP, accumulation=1)
    found["signalled"] = world.gather((stopped.value.code, resumed.seen))
    found["same"] = torch.equal(resumed.weight, unbroken.weight)

    minutes = 1e-9 if world.rank() else 60
    train(Line(), root / "timed", DDP, max_steps=3, checkpoint_every=100, checkpoint_minutes=minutes)
    found["timed"] = len(saved_checkpoints(root / "timed"))

    if world.rank():
        (saved_checkpoints(root / "timed")[-1] / "rank-00001.safetensors").write_bytes(b"")
    world.gather(None)
    train(module := Line(), root / "timed", DDP, max_steps=3)
    found["fell_back"] = world.gather(module.seen)

    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]) if world.rank() else limits)
    with pytest.raises(SharedError) as unwritten:
        train(Line(), root / "timed", DDP)
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    found["unwritten"] = str(unwritten.value)
    return found


def kill_rank_1():
    if world.rank():
        os.kill(os.getpid(), signal.SIGKILL)
    signal.pause()  # as a rank does that waits for a dead peer's GPU


def interrupt():
    raise KeyboardInterrupt


def optimizers_left_by_zero(root):
    """After a run under each stage."""
    optimizers = []
    for stage in ("zero2", "zero3"):
        train(module := Line(), root / stage, Layout(stage), max_steps=1)
        optimizers.append(weakref.ref(module.trainer.strategy.adam))
    del module
    gc.collect()
    return sum(optimizer() is not None for optimizer in optimizers)
