"""Jobs on the private cluster that `.ci/slurm start` makes."""

import os
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
ENDED = {"COMPLETED", "FAILED", "CANCELLED", "TIMEOUT"}


class Cluster:
    def __init__(self, conf, checkout):
        self.checkout = checkout
        self.submitted = []
        # Nothing that a developer has set for a real cluster may apply.
        theirs = ("SLURM", "SBATCH_", "SRUN_", "SCANCEL_", "SCONTROL_", "SQUEUE_", "OMP_")
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(theirs)}
        self.env |= {"SLURM_CONF": conf, "HF_HUB_OFFLINE": "1", "WANDB_MODE": "offline"}

    def run(self, *command):
        result = subprocess.run(command, cwd=self.checkout, env=self.env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def submit(self, *arguments):
        return self.adopt(self.run("sbatch", "--parsable", *arguments).strip())

    def adopt(self, job_id):
        """The job is cancelled when the test ends."""
        self.submitted.append(job_id)
        return Job(self, job_id)


@dataclass
class Job:
    cluster: Cluster
    id: str

    def task(self, index):
        return Job(self.cluster, f"{self.id}_{index}")

    def __getitem__(self, field):
        return re.search(rf"\b{field}=(\S*)", self.cluster.run("scontrol", "show", "job", self.id))[1]

    @property
    def log(self):
        file = self.cluster.checkout / f"slurm-{self.id}.out"
        return file.read_text(errors="replace") if file.exists() else ""

    def wait_until(self, condition):
        deadline = time.monotonic() + 600
        while True:
            state = self["JobState"]
            if condition():
                return
            assert state not in ENDED and time.monotonic() < deadline, f"{state}\n{self.log}"
            time.sleep(0.1)

    def wait_for(self, text, times=1):
        self.wait_until(lambda: self.log.count(text) >= times)

    def warn(self):
        """What --signal=B:USR1 does before the time limit."""
        self.cluster.run("scancel", "--batch", "--signal=USR1", self.id)

    def outcome(self):
        """Its state once it has ended, or PENDING once it is requeued."""
        self.wait_until(
            lambda: (state := self["JobState"]) in ENDED or (state == "PENDING" and self["Restarts"] != "0")
        )
        return self["JobState"]

    def restart(self):
        """Spare a requeued job its wait of two minutes."""
        time.sleep(2)  # a node refuses a job that starts within the second in which it was revoked
        self.cluster.run("scontrol", "update", f"JobId={self.id}", "StartTime=now")
        self.wait_until(lambda: self["JobState"] != "PENDING")


@pytest.fixture
def cluster(tmp_path):
    """Submits from a checkout that has the shipped scripts and this interpreter, but no programs yet."""
    conf = os.environ.get("RPGCM_TEST_SLURM_CONF")
    if not conf:
        pytest.skip("needs a private SLURM: run .ci/run, or export RPGCM_TEST_SLURM_CONF=$(.ci/slurm start)")
    assert "ClusterName=rpgcm-test\n" in Path(conf).read_text(), f"{conf} was not made by .ci/slurm"
    checkout = tmp_path / "代码 (1)"
    checkout.mkdir()
    (checkout / "rpgcm_cli").mkdir()
    (checkout / "slurm").symlink_to(ROOT / "slurm")
    (checkout / ".venv" / "bin").mkdir(parents=True)
    python = checkout / ".venv" / "bin" / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    python.chmod(0o755)
    cluster = Cluster(conf, checkout)
    yield cluster
    if cluster.submitted:
        cluster.run("scancel", "--quiet", *cluster.submitted)
