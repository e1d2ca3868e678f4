"""The shipped scripts under a real SLURM, around a scripted program."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from wandb.cli.cli import agent

from rpgcm_cli.config import load_config

AWKWARD = ["data.path=语料/论 语", "showcase.picture='子曰：\"学, $HOME *\"'"]
TWO_NODES = ("--nodes=2", "--ntasks-per-node=1")


@pytest.fixture
def submit(cluster):
    for name in ("train.py", "prepare.py", "evaluate.py", ".venv/bin/wandb"):
        (cluster.checkout / name).symlink_to(Path(__file__).with_name("program.py"))

    def submit(behaviour, *arguments):
        cluster.env["PROGRAM"] = behaviour
        return cluster.submit(*arguments)

    return submit


def starts(job):
    """What each task reported, once the job has completed."""
    assert job.outcome() == "COMPLETED", job.log
    return [json.loads(line[8:]) for line in job.log.splitlines() if line.startswith("started ")]


def test_overrides_reach_hydra_whole_and_win_over_the_scripts_own(submit):
    plain = submit("finish", "slurm/pretrain.sbatch", "experiment=rpgcm_large")
    mine = ["experiment=rpgcm_base", "trainer=zero3", "run_dir=我的 run", *AWKWARD]
    own = submit("finish", "slurm/pretrain.sbatch", *mine)

    config = load_config(starts(plain)[0]["argv"][1:])
    assert (config.trainer.strategy, config.run_dir) == ("ddp", Path(f"outputs/rpgcm_large-{plain.id}"))
    config = load_config(starts(own)[0]["argv"][1:])
    assert (config.trainer.strategy, config.run_dir) == ("zero3", Path("我的 run"))
    assert (config.data["path"], config.showcase.picture) == ("语料/论 语", '子曰："学, $HOME *"')


def test_the_other_scripts_pass_their_arguments_through(submit):
    commands = {
        "finetune": "train.py experiment=finetune trainer=ddp run_dir=outputs/finetune-{}",
        "evaluate": "evaluate.py run_dir=outputs/evaluate-{}",
        "hrtune": "train.py experiment=hrtune_a2 run_dir=outputs/${{name}}-{}",
        "prepare": "prepare.py job=tokenizer shard=0 shards=1",
    }
    jobs = {name: submit("finish", f"slurm/{name}.sbatch", *AWKWARD) for name in commands}
    for name, job in jobs.items():
        assert [start["argv"] for start in starts(job)] == [commands[name].format(job.id).split() + AWKWARD]


def test_outside_a_checkout_the_scripts_run_the_installed_commands(cluster, submit):
    (cluster.checkout / "rpgcm_cli").rmdir()
    (cluster.checkout / ".venv/bin/rpgcm-train").symlink_to(Path(__file__).with_name("program.py"))
    [start] = starts(submit("finish", "slurm/pretrain.sbatch", *AWKWARD))
    assert (start["argv"][0], start["argv"][-2:]) == ("rpgcm-train", AWKWARD)


def test_each_task_has_a_thread_for_each_cpu_and_sees_all_the_gpus_of_its_node(submit):
    shape = ["--nodes=2", "--gpus-per-node=2", "--ntasks-per-node=2", "--cpus-per-task=2"]
    tasks = starts(submit("finish", *shape, "slurm/pretrain.sbatch"))
    seen = [(task["CUDA_VISIBLE_DEVICES"], task["OMP_NUM_THREADS"]) for task in tasks]
    assert seen == [("0,1", "2")] * 4


def test_part_of_an_array_must_name_the_number_of_shards(submit):
    whole = submit("finish", "--array=0-1", "slurm/prepare.sbatch")
    named = submit("finish", "--array=5", "slurm/prepare.sbatch", "shards=8")
    unnamed = submit("finish", "--array=0,5", "slurm/prepare.sbatch")
    for task, expected in [(whole.task(0), "0/2"), (whole.task(1), "1/2"), (named.task(5), "5/8")]:
        overrides = dict(argument.split("=") for argument in starts(task)[0]["argv"][1:])
        assert "{shard}/{shards}".format(**overrides) == expected
    assert unnamed.task(0).outcome() == "FAILED"
    assert "add shards=N" in unnamed.task(0).log


def test_an_error_or_a_crashed_rank_ends_the_job(submit):
    refused = submit("refuse", "slurm/pretrain.sbatch")
    crashed = submit("crash", *TWO_NODES, "slurm/pretrain.sbatch")
    assert (refused.outcome(), refused["ExitCode"]) == ("FAILED", "1:0")
    assert crashed.outcome() == "FAILED"


@pytest.mark.parametrize("warned", [False, True])
def test_scancel_lets_every_rank_save_and_does_not_requeue(cluster, submit, warned):
    job = submit("work", *TWO_NODES, "slurm/pretrain.sbatch")
    job.wait_for("started", times=2)
    if warned:
        job.warn()
    cluster.run("scancel", job.id)
    assert (job.outcome(), job.log.count("saved")) == ("CANCELLED", 2), job.log
    # The script outlived its tasks. Under cgroups, its death would have killed them.
    assert warned or job["ExitCode"] == "143:0"


@pytest.mark.parametrize("partition", ["normal", "graceful"])
def test_a_preempted_job_saves_and_is_requeued_with_or_without_grace_time(cluster, submit, partition):
    job = submit("work", f"--partition={partition}", *TWO_NODES, "slurm/pretrain.sbatch")
    job.wait_for("started", times=2)
    cluster.submit("--partition=urgent", "--nodes=2", "--exclusive", "--wrap=true")
    assert (job.outcome(), job.log.count("saved")) == ("PENDING", 2), job.log


def test_a_warned_task_of_an_array_requeues_alone(submit):
    array = submit("work", "--array=0-1", "slurm/pretrain.sbatch")
    first, last = array.task(0), array.task(1)
    for task in (first, last):
        task.wait_for(f"run_dir=outputs/${{name}}-{task.id}")
    assert last["JobId"] == array.id
    last.warn()
    assert last.outcome() == "PENDING"
    assert (first["JobState"], first["Restarts"]) == ("RUNNING", "0")


def test_a_job_that_finishes_after_the_warning_is_done_unless_it_is_a_sweep_agent(cluster, submit):
    cluster.env["WANDB_MODE"] = "online"
    training = submit("finish_when_told", "slurm/pretrain.sbatch")
    sweep = submit("finish_when_told", "slurm/sweep.sbatch", "team/rpgcm/abc123")
    for job in (training, sweep):
        job.wait_for("started")
        job.warn()
    assert (training.outcome(), sweep.outcome()) == ("COMPLETED", "PENDING")


def test_a_job_shorter_than_the_warning_does_not_requeue_for_ever(submit):
    job = submit("work", "--time=6", "slurm/pretrain.sbatch")
    job.wait_for("started")
    job.warn()
    job.wait_for("will not requeue")
    assert job["JobState"] == "RUNNING"


def test_the_sweep_script_starts_an_agent_for_one_trial_and_needs_the_server(cluster, submit):
    offline = submit("finish", "slurm/sweep.sbatch", "team/rpgcm/abc123")
    cluster.env["WANDB_MODE"] = "online"
    _, command, *arguments = starts(submit("finish", "slurm/sweep.sbatch", "team/rpgcm/abc123"))[0]["argv"]
    options = agent.make_context("agent", arguments).params
    assert command == "agent"
    assert (options["sweep_id"], options["count"], options["forward_signals"]) == (
        "team/rpgcm/abc123",
        1,
        True,
    )
    assert offline.outcome() == "FAILED"
    assert "W&B server" in offline.log


def test_only_a_service_that_cannot_be_reached_is_set_offline(cluster, submit):
    server = HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler)  # any answer will do, even its 501
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    cluster.env |= {"HF_ENDPOINT": url, "WANDB_BASE_URL": url, "no_proxy": "127.0.0.1"}
    del cluster.env["HF_HUB_OFFLINE"], cluster.env["WANDB_MODE"]

    def modes():
        (start,) = starts(submit("finish", "slurm/pretrain.sbatch"))
        return start["HF_HUB_OFFLINE"], start["WANDB_MODE"]

    assert modes() == (None, None)
    server.shutdown()
    server.server_close()
    assert modes() == ("1", "offline")
    cluster.env["HF_HUB_OFFLINE"] = "0"
    assert modes() == ("0", "offline")
