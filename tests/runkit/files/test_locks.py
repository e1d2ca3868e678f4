import errno
import fcntl
import signal
import subprocess
import sys
import time

import pytest

from runkit.errors import UserError
from runkit.files import locks
from runkit.files.cache import build_once
from runkit.runs.run_folder import hold_folder

LEASE = 1.5
# As on a node with another name, whose file system has no flock.
HOLDER = f"""
import errno, fcntl, socket, sys
from pathlib import Path

def flock(*_):
    raise OSError(errno.ENOSYS, "")

fcntl.flock, socket.gethostname = flock, lambda: "node2"
from runkit.files import cache, locks
from runkit.runs.run_folder import hold_folder

locks._LEASE, locks._HEARTBEAT = {LEASE}, 0.05
with hold_folder(Path(sys.argv[1])), cache.locked(Path(sys.argv[1], "entry")):
    print(flush=True)
    input()
"""


@pytest.fixture
def holder(tmp_path, monkeypatch):
    def flock(*_):
        raise OSError(errno.ENOSYS, "")

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(locks, "_LEASE", LEASE)
    monkeypatch.setattr(locks, "_HEARTBEAT", 0.05)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], text=True, **pipes) as process:
        assert process.stdout.readline() == "\n", process.stderr.read()
        yield process
        process.kill()


def test_a_live_holder_on_another_node_is_named_and_a_dead_one_is_replaced(holder, tmp_path):
    with pytest.raises(UserError, match=f"process {holder.pid} on node2"), hold_folder(tmp_path):
        pass
    holder.kill()
    with hold_folder(tmp_path):
        assert build_once(tmp_path / "entry", lambda folder: None).is_dir()
    assert [path.name for path in tmp_path.iterdir()] == ["entry"]


def test_a_holder_that_was_suspended_and_replaced_does_not_go_on(holder, tmp_path):
    holder.send_signal(signal.SIGSTOP)
    with hold_folder(tmp_path):
        holder.send_signal(signal.SIGCONT)
        assert holder.wait(60) == 1 and "taken over" in holder.stderr.read()


def test_a_cache_entry_waits_for_a_holder_that_outlasts_the_lease(holder, tmp_path, monkeypatch):
    began, sleep = time.monotonic(), time.sleep

    def end_the_holder_at_last(seconds):
        if time.monotonic() > began + 1.5 * LEASE and not holder.stdin.closed:
            holder.stdin.close()
        sleep(seconds)

    monkeypatch.setattr(time, "sleep", end_the_holder_at_last)
    build_once(tmp_path / "entry", lambda folder: None)
    assert holder.stdin.closed
