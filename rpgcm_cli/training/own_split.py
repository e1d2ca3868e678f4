"""A run goes on with the split that it started on, though a later release would divide its data otherwise."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from runkit.errors import UserError
from runkit.runs.run_folder import CONFIG, is_finished, read_mapping, saved_checkpoints

log = logging.getLogger(__name__)

Split = TypeVar("Split")


def own_split(
    run_dir: Path, today: Callable[[], Split], first: Callable[[], Split], signature: Callable[[Split], str]
) -> Split:
    """Today's split, unless release 0.1's is exactly the one that `run_dir` records.

    Args:
        first: Divides the data as release 0.1 did, which kept only identical texts together.
    """
    if (recorded := _recorded(run_dir)) is None:
        return today()
    with suppress(UserError):
        if signature(split := today()) == recorded:
            return split
    with suppress(UserError):
        if signature(split := first()) == recorded:
            log.warning(
                "%s goes on with the split that it started on, which may train on held-out or test texts. "
                "A new run_dir gets a split that does not",
                run_dir,
            )
            return split
    return today()  # for its own error, or for the resume check to refuse


def _recorded(run_dir: Path) -> str | None:
    """The data's signature, if the run has got far enough to be held to it."""
    if not (saved_checkpoints(run_dir) or is_finished(run_dir)):
        return None
    data = read_mapping(run_dir / CONFIG).get("data")
    return data.get("contents") if isinstance(data, dict) else None
