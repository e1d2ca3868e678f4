"""Run a function on every rank.

Lightning's launcher starts its ranks inside `fit` by running the command line again. That is too late for
them to share a run folder, and under `--multirun` each would start the whole sweep.
"""

import logging
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from lightning.fabric.plugins.environments.lightning import find_free_network_port
from torch.multiprocessing import ProcessExitedException, start_processes

from runkit.distributed import world
from runkit.distributed.layout import Layout, rank_variables
from runkit.errors import SharedError, UserError
from runkit.train.signals import Stopped, die_with_parent, on_stop_signal

Result = TypeVar("Result")


def launch(function: Callable[[], Result], layout: Layout) -> Result:
    """Call `function` as one of the ranks that srun or torchrun started, or else start the ranks here.

    In the second case the function, and rank 0's small result, are pickled.
    """
    if layout.strategy == "single":
        return function()
    if (variables := rank_variables()) is None:
        return _start_ranks(function, layout)
    if not world.joined():  # the jobs of a multirun share their ranks
        os.environ.update(variables)
        world.join(layout.accelerator)
    if world.rank() > 0:
        logging.disable(logging.WARNING)
    try:
        return function()
    except (SharedError, Stopped):
        if world.rank() > 0:  # with any other code, the launcher would kill rank 0 before it had reported
            sys.exit(0)
        raise
    except BaseException:
        world.abandon()
        raise


def _start_ranks(function: Callable[[], Result], layout: Layout) -> Result:
    variables = {
        "WORLD_SIZE": str(layout.ranks),
        "LOCAL_WORLD_SIZE": str(layout.ranks),
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(find_free_network_port()),
    }
    levels = {
        name: logging.getLogger(name).level for name in logging.root.manager.loggerDict if "." not in name
    }
    outcomes = multiprocessing.get_context("spawn").SimpleQueue()
    ranks = start_processes(_rank, (function, layout, variables, levels, outcomes), layout.ranks, join=False)
    received = []

    def forward(number: int) -> None:
        received.append(number)
        with suppress(ProcessLookupError):
            os.kill(ranks.pids()[0], number)

    try:
        with on_stop_signal(forward):
            while not ranks.join():
                pass
    except ProcessExitedException as error:
        if outcomes.empty():
            if received:  # before there was anything to save
                raise Stopped(128 + received[0]) from None
            if error.exit_code == -signal.SIGKILL:
                raise UserError(
                    f"rank {error.error_index} was killed: is the machine out of memory?"
                ) from None
            raise
    # PyTorch takes a Ctrl-C that comes before `_rank` can catch it for a normal end.
    outcome = Stopped(128 + signal.SIGINT) if outcomes.empty() else outcomes.get()
    if isinstance(outcome, BaseException):
        raise outcome
    return cast(Result, outcome)


def _rank(
    rank: int,
    function: Callable[[], object],
    layout: Layout,
    variables: dict[str, str],
    levels: dict[str, int],
    outcomes: Any,
) -> None:
    die_with_parent()
    multiprocessing.set_start_method(None, force=True)  # loaders need not be spawned because this rank was
    os.environ.update(variables, RANK=str(rank), LOCAL_RANK=str(rank))
    logging.basicConfig(format="%(message)s", stream=sys.stdout)
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)
    try:
        result = launch(function, layout)
    except (SharedError, Stopped) as error:  # on rank 0, while the others leave by themselves
        result = error
    except (UserError, KeyboardInterrupt) as error:
        outcomes.put(error if isinstance(error, UserError) else Stopped(128 + signal.SIGINT))
        sys.exit(1)
    if rank == 0:
        outcomes.put(result)
