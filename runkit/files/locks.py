"""A lock for processes on different machines.

Cluster file systems often refuse `flock`, or honour it on one node only. So the lock is a file that its
holder keeps touching. It is free at once if the holder died on this machine, or else once the touching stops.
"""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import LeaseCompromise, SoftFileLease, Timeout

log = logging.getLogger(__name__)

# Seconds. The lease's length is written in the file, and all releases that share a cache must agree on it.
_LEASE, _HEARTBEAT = 60.0, 2.0


class Held(Exception):
    """Another process holds the lock. The argument says which."""


@contextmanager
def lock(file: Path, wait: bool = True) -> Iterator[None]:
    """Without `wait`, raises `Held` as soon as the holder is seen to be alive."""
    lease = SoftFileLease(file, lease_duration=_LEASE, heartbeat_interval=_HEARTBEAT, on_compromise=_leave)
    try:
        held = lease.acquire(timeout=_HEARTBEAT / 2)
    except Timeout:
        holder, first = _holder(lease), _touched(file)
        if wait:
            log.info("Waiting for %s, which holds %s", holder, file)
            held = lease.acquire(poll_interval=_HEARTBEAT / 4)
        else:
            log.info("%s is held by %s. Waiting up to %d s to see if that has ended", file, holder, _LEASE)
            try:
                held = lease.acquire(
                    timeout=2 * _LEASE,
                    poll_interval=_HEARTBEAT / 4,
                    cancel_check=lambda: _touched(file) not in (first, None),
                )
            except Timeout as error:
                raise Held(holder) from error
    with held:
        yield


def _holder(lease: SoftFileLease) -> str:
    owner = lease.owner
    return f"process {owner.pid} on {owner.hostname.partition('?')[0]}" if owner else "an unknown process"


def _touched(file: Path) -> int | None:
    try:
        with file.open("rb") as stream:  # NFS would answer a plain stat from its cache
            return os.fstat(stream.fileno()).st_mtime_ns
    except OSError:  # just released
        return None


def _leave(loss: LeaseCompromise) -> None:
    """For a holder that was suspended until another took over. All that a lock guards survives a kill."""
    if loss.reason == "refresh-failed":
        log.warning("%s could not be renewed (%s), so it keeps no one out", loss.lock_file, loss.error)
        return
    log.error("error: %s was deleted, or taken over by another process", loss.lock_file)
    os._exit(1)
