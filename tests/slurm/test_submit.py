"""slurm/submit under a real SLURM, around a scripted program."""

import re
import subprocess
from pathlib import Path

import pytest

OVERRIDES = ["--config-dir", "我的 conf", "experiment=rpgcm_large", "data.path=语料/论 语"]


@pytest.fixture
def submit(cluster):
    """Gives the job that prepares and the one that trains."""
    for name in ("train.py", "prepare.py"):
        (cluster.checkout / name).symlink_to(Path(__file__).with_name("program.py"))

    def submit(behaviour, *flags):
        cluster.env["PROGRAM"] = behaviour
        printed = cluster.run("slurm/submit", *flags, *OVERRIDES)
        assert '"prepare.py", "job=assets", "--config-dir"' in printed
        return map(cluster.adopt, re.findall(r"Job (\d+)", printed))

    return submit


def test_training_waits_for_a_preparation_that_has_all_the_cores_and_no_gpu(cluster, submit):
    cluster.env["SBATCH_GPUS_PER_NODE"] = "2"
    flags = ["--ntasks-per-node=2", "--time=90", "--partition=graceful", "--prepare-partition=normal"]
    preparing, training = submit("finish_when_told", *flags)
    preparing.wait_for("started")
    assert [preparing[key] for key in ("NumCPUs", "Partition", "TimeLimit")] == ["4", "normal", "01:30:00"]
    assert preparing["MinMemoryCPU"] == "1000M"
    assert '"CUDA_VISIBLE_DEVICES": null' in preparing.log and '"job=tokenizer"' in preparing.log
    assert (training["JobState"], training["Partition"]) == ("PENDING", "graceful")
    preparing.warn()
    assert preparing.outcome() == "COMPLETED"
    training.wait_for('"experiment=rpgcm_large"', times=2)
    assert '"CUDA_VISIBLE_DEVICES": "0,1"' in training.log


def test_training_outlasts_a_requeued_preparation_but_not_one_that_fails(cluster, submit):
    preparing, training = submit("work")
    preparing.wait_for("started")
    preparing.warn()
    assert preparing.outcome() == "PENDING"
    preparing.restart()
    preparing.wait_for("started", times=2)
    assert training["JobState"] == "PENDING"
    cluster.run("scancel", preparing.id)
    assert training.outcome() == "CANCELLED" and not training.log


@pytest.mark.usefixtures("submit")
@pytest.mark.parametrize(
    ("flag", "message"),
    [("--gpus-per-node=9", "is cancelled"), ("-N2", "--name=value"), ("--partition=none", "lists no node")],
)
def test_a_refused_submission_leaves_no_job(cluster, flag, message):
    env = cluster.env | {"PROGRAM": "work"}
    command = ["slurm/submit", flag, *OVERRIDES]
    result = subprocess.run(command, cwd=cluster.checkout, env=env, capture_output=True, text=True)
    assert result.returncode == 1 and message in result.stderr
    assert not cluster.run("squeue", "--noheader", "--states=PENDING,RUNNING")
