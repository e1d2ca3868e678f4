"""One run as its ranks share it: a folder that rank 0 holds, and loggers that only rank 0 has."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from lightning.pytorch.loggers import Logger

from runkit import world
from runkit.loggers import Tracking, open_loggers
from runkit.run_folder import open_run


class Run(NamedTuple):
    folder: Path
    loggers: list[Logger]


@contextmanager
def start_run(
    run_dir: Path,
    record: Mapping[str, Any],
    fixed: Collection[str],
    tracking: Tracking,
    training: bool = True,
) -> Iterator[Run]:
    """Every rank calls this, inside `launch`.

    Args:
        record: The whole config. `fixed` names the keys of it that a resume may not change.
        training: False for a start that only exports, and so leaves the run's record and logs as they are.
    """
    folder = world.gather(run_dir)[0]  # each rank that srun started has read the clock for itself
    loggers = []
    with ExitStack() as stack:
        with world.together():
            if world.rank() > 0:
                folder.mkdir(parents=True, exist_ok=True)  # or NFS remembers that it was not there
            else:
                stack.enter_context(open_run(folder, record, fixed, record=training))
                if training:
                    loggers = stack.enter_context(open_loggers(folder, record, tracking))
        yield Run(folder, loggers)
