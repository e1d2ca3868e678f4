"""train.py in processes of its own, ended as clusters end them."""

import json
import random
import signal
import subprocess
import sys
import time

import psutil
import pytest
from wandb_files import starts

from rpgcm_cli.config import load_config
from rpgcm_cli.config_folders import CONF
from rpgcm_cli.training.pretrain import pretrain
from runkit.history import read_history
from runkit.runs.run_folder import saved_checkpoints

SETTINGS = [
    "model.hidden_dropout_prob=0.1",
    "model.attention_probs_dropout_prob=0.1",
    "batch.micro_rows=1",
    "batch.workers=1",
    "validation.rows=2",
    "validation.baselines=false",
    "showcase.picture=null",
    "trainer.log_every=1",
    "trainer.validate_every=4",
]


@pytest.fixture
def start(small_overrides, run):
    processes = []

    def train_py(*overrides):
        command = [sys.executable, "train.py", *small_overrides, *SETTINGS, *overrides]
        processes.append(psutil.Popen(command, cwd=CONF.parent, stdout=subprocess.DEVNULL))
        return processes[-1]

    yield train_py
    for process in processes:
        if process.poll() is None:
            process.kill()
            process.wait()


def wait_for(process, condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.002)


def assert_all_end(processes):
    deadline = time.monotonic() + 60
    for process in processes:
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < deadline, process.cmdline()
            time.sleep(0.05)


def modified(path):
    try:
        return path.stat().st_mtime_ns
    except FileNotFoundError:
        return 0


@pytest.mark.parametrize(
    ("kills", "trainer"),
    [
        pytest.param(3, [], marks=pytest.mark.slow),
        pytest.param(20, [], marks=pytest.mark.long),
        pytest.param(20, ["trainer=fsdp2", "trainer.devices=2"], marks=pytest.mark.long),
    ],
)
def test_a_run_killed_again_and_again_ends_with_the_bits_of_an_unbroken_one(
    start, small_overrides, tmp_path, kills, trainer
):
    overrides = [*trainer, f"trainer.max_steps={10 * kills}", "trainer.checkpoint_every=2"]
    overrides.append("optimizer.name=muon")  # which leaves some weights to AdamW
    pretrain(load_config([*small_overrides, *SETTINGS, *overrides, f"run_dir={tmp_path / 'unbroken'}"]))
    run_dir, rng, inside_a_save = tmp_path / "killed", random.Random(0), 0

    def unfinished():
        return set(run_dir.glob("checkpoints/.partial-*"))

    for kill in range(kills):
        began, before = time.time_ns(), saved_checkpoints(run_dir)[-1:]
        process = start(*overrides, f"run_dir={run_dir}")
        if (moment := ["training", "saving", "saving", "starting"][kill % 4]) == "starting":
            wait_for(process, lambda began=began: modified(run_dir / "config.yaml") > began)
        else:
            wait_for(process, lambda before=before: saved_checkpoints(run_dir)[-1:] > before)
        family = process.children(recursive=True)
        if moment == "saving":
            wait_for(process, unfinished)
        time.sleep(rng.uniform(0, {"training": 0.4, "saving": 0.02, "starting": 3}[moment]))
        process.kill()
        assert process.wait() == -signal.SIGKILL
        assert_all_end(family)
        inside_a_save += any(modified(folder) > began for folder in unfinished())
    print(f"{inside_a_save} of {kills} kills were inside a save")
    assert start(*overrides, f"run_dir={run_dir}").wait(600) == 0

    assert inside_a_save and before
    runs = (tmp_path / "unbroken", run_dir)
    assert len({(run / "model" / "model.safetensors").read_bytes() for run in runs}) == 1
    curves = [{step: row.get("train/mlm_loss") for step, row in read_history(run).items()} for run in runs]
    assert curves[0] == curves[1] and len(curves[0]) == 10 * kills + 1


@pytest.mark.slow
def test_sigterm_to_every_process_of_two_ranks_saves_and_wandb_keeps_one_run(
    start, small_overrides, tmp_path
):
    overrides = [
        "logger=wandb",
        f"run_dir={tmp_path}",
        "trainer.checkpoint_every=10000",
        "trainer.validate_every=10000",
    ]
    process = start(*overrides, "trainer=ddp", "trainer.devices=2", "trainer.max_steps=10000")
    wait_for(process, lambda: 2 in read_history(tmp_path))
    family = [process, *process.children(recursive=True)]
    assert len(family) >= 6  # the launcher, two ranks, their loaders and W&B's service
    for member in family:
        if member.is_running():
            member.terminate()
    assert process.wait(300) == 128 + signal.SIGTERM
    assert_all_end(family)
    (checkpoint,) = saved_checkpoints(tmp_path)
    step = int(checkpoint.name.removeprefix("step-"))
    assert step == max(read_history(tmp_path))

    pretrain(load_config([*small_overrides, *SETTINGS, *overrides, f"trainer.max_steps={step + 2}"]))
    *stopped, resumed = starts(tmp_path)
    assert {start["run"][0]["run_id"] for start in (*stopped, resumed)} == {
        (tmp_path / "wandb_id").read_text()
    }
    assert sum(bool(start["preempting"]) for start in stopped) == 1
    rows = [row["item"] for start in (*stopped, resumed) for row in start["history"]]
    trained = [row for row in rows if "optimizer/lr" in row]
    steps = [row["trainer/global_step"] for row in trained]
    assert steps == sorted(set(steps)) and steps[-2:] == [step + 1, step + 2]
    assert all(trained[-1][name] > 0 for name in ("speed/tokens_per_second", "speed/mfu", "memory/peak_gib"))
    assert "不亦[MASK]乎" in json.dumps(
        [json.loads(table.read_bytes()) for table in tmp_path.glob("wandb/offline*/**/filled_masks*.json")],
        ensure_ascii=False,
    )
