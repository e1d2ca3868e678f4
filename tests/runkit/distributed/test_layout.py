import os

import pytest
import torch

from runkit.distributed.layout import plan_layout, rank_variables
from runkit.errors import UserError

SRUN = {
    "SLURM_JOB_ID": "4711",
    "SLURM_JOB_NUM_NODES": "2",
    "SLURM_STEP_ID": "0",
    "SLURM_STEP_NODELIST": "gpu[07-08]",
    "SLURM_STEP_NUM_TASKS": "8",
    "SLURM_STEP_TASKS_PER_NODE": "4(x2)",
    "SLURM_PROCID": "5",
    "SLURM_LOCALID": "1",
}


@pytest.fixture
def plan(monkeypatch):
    def with_gpus(gpus, environment, **settings):
        monkeypatch.setattr(os, "environ", environment)
        monkeypatch.setattr("runkit.distributed.machine.has_usable_gpu", lambda: gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
        defaults = {"strategy": "ddp", "precision": "bf16-mixed", "devices": None, "nodes": None}
        return plan_layout(accelerator="auto", offload=False, **defaults | settings)

    return with_gpus


def test_sruns_variables_become_torchruns(monkeypatch):
    monkeypatch.setattr(os, "environ", SRUN)
    assert rank_variables() == {
        "RANK": "5",
        "LOCAL_RANK": "1",
        "WORLD_SIZE": "8",
        "LOCAL_WORLD_SIZE": "4",
        "MASTER_ADDR": "gpu07",
        "MASTER_PORT": "19711",
    }


@pytest.mark.parametrize(
    ("gpus", "environment", "settings", "expected"),
    [
        (4, SRUN, {}, (4, 2)),
        (0, SRUN, {}, (4, 2)),
        (8, SRUN, {"devices": 4, "nodes": 2}, (4, 2)),
        (8, {}, {}, (8, 1)),
        (8, {}, {"strategy": "single"}, (1, 1)),
        (8, {"SLURM_STEP_NUM_TASKS": "1"}, {}, (8, 1)),
        (8, {"SLURM_JOB_NUM_NODES": "2"}, {"nodes": 1}, (8, 1)),
        (0, {}, {"devices": 3}, (3, 1)),
    ],
)
def test_devices_and_nodes_follow_from_what_there_is(plan, gpus, environment, settings, expected):
    layout = plan(gpus, environment, **settings)
    assert (layout.devices, layout.nodes) == expected


@pytest.mark.parametrize(
    ("gpus", "environment", "settings", "message"),
    [
        (4, SRUN, {"devices": 8}, "trainer.devices=8, but each node runs 4"),
        (4, SRUN, {"nodes": 4}, "trainer.nodes=4, but the tasks run on 2"),
        (4, SRUN, {"strategy": "single"}, "1 process, but 8"),
        (8, SRUN, {}, "runs 4 tasks, but a task sees 8 GPUs"),
        (1, SRUN, {"devices": 4}, "runs 4 tasks, but a task sees 1 GPU"),
        (4, SRUN | {"SLURM_STEP_TASKS_PER_NODE": "5,3"}, {}, "8 tasks unevenly"),
        (4, {"SLURM_JOB_NUM_NODES": "2"}, {}, "allocated 2 nodes, but only 1 process"),
        (4, {}, {"nodes": 2}, "trainer.nodes=2, but only 1 process"),
        (2, {}, {"devices": 4}, "trainer.devices=4, but PyTorch sees 2"),
        (2, {}, {"strategy": "fsdp2", "precision": "16-mixed"}, "no loss scaling"),
    ],
)
def test_numbers_that_disagree_are_both_named(plan, gpus, environment, settings, message):
    with pytest.raises(UserError, match=message):
        plan(gpus, environment, **settings)
