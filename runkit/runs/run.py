"""One run as its ranks share it: a folder that rank 0 holds, and loggers that only rank 0 has."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from lightning.pytorch.loggers import Logger

from runkit.distributed import world
from runkit.errors import UserError
from runkit.files.atomic import write_whole
from runkit.history import history_file
from runkit.runs.loggers import Tracking, open_loggers
from runkit.runs.run_folder import CONFIG, check_resume, hold_folder, saved_steps, write_config
from runkit.runs.staging import METRICS, staged


class Run(NamedTuple):
    folder: Path
    loggers: list[Logger]


@contextmanager
def start_run(
    run_dir: Path,
    record: Mapping[str, Any],
    tracking: Tracking,
    check: Callable[[Path], None] | None = None,
    recorded: bool = True,
) -> Iterator[Run]:
    """Every rank calls this, inside `launch`.

    Args:
        record: The whole config.
        check: May refuse the folder, once it is held and before anything in it changes.
        recorded: False for a start that only exports, and so leaves the run's record and logs as they are.
    """
    folder = world.gather(run_dir)[0]  # each rank that srun started has read the clock for itself
    loggers = []
    with ExitStack() as stack:
        with world.together():
            if world.rank() > 0:
                folder.mkdir(parents=True, exist_ok=True)  # or NFS remembers that it was not there
            else:
                stack.enter_context(hold_folder(folder))
                check_resume(folder, record, ())
                if history_file(folder).exists() and not (folder / CONFIG).exists():
                    raise UserError(f"{history_file(folder)}: is no run's, and would be replaced: move it")
                if check:
                    check(folder)
                if recorded:
                    stack.enter_context(_recording(folder, record))
                    loggers = stack.enter_context(open_loggers(folder, record, tracking))
        yield Run(folder, loggers)


@contextmanager
def _recording(folder: Path, record: Mapping[str, Any]) -> Iterator[None]:
    """Keep config.yaml true of what lies beside it: the newest checkpoint, or else the results."""
    file, reached = folder / CONFIG, max(saved_steps(folder), default=0)
    if reached and reached < (record.get("trainer", {}).get("max_steps") or 0):
        earlier = file.read_bytes()
        write_config(folder, record)
        try:
            yield
        finally:
            if max(saved_steps(folder), default=0) == reached:  # it left no step of its own
                write_whole(file, earlier)
    else:
        has_results = file.exists() and (folder / METRICS).exists()
        write_config(staged(folder) if has_results else folder, record)
        yield
