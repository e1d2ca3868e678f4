"""Sweep files under wandb's own agent code, and Hydra's --multirun."""

import errno
import json
import os
import shutil
import sys
from contextlib import chdir
from pathlib import Path
from unittest import mock

import pytest
import sweeps
import yaml
from saved_as import write
from wandb import wandb_agent

from rpgcm_cli.commands import sweep
from rpgcm_cli.commands import train as train_command
from rpgcm_cli.commands.sweep import load_sweep
from rpgcm_cli.config_folders import CONF
from rpgcm_cli.training import pretrain as pretrain_module
from runkit.errors import UserError

SWEEPS = sorted(file.stem for file in (CONF / "sweep").glob("*.yaml"))


@pytest.fixture
def train(tmp_path, monkeypatch):
    """Arguments of train.py -> the configs that it would train with."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, each=None):
        monkeypatch.setattr(sys, "argv", ["train.py", *arguments])
        with mock.patch.object(pretrain_module, "pretrain", side_effect=each) as pretrain:
            train_command.main()
        return [call.args[0] for call in pretrain.call_args_list]

    return call


@pytest.fixture
def hand_out(tmp_path):
    """Have wandb's agent start a trial, as it does when its server hands it these values."""

    def call(definition, values, run_id="trial"):
        agent = wandb_agent.Agent(api=None, queue=None)
        agent._sweep_command = definition["command"]
        agent._command_run({"run_id": run_id, "program": definition["program"], "args": values})
        return agent._run_processes[run_id]

    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    folders = dict.fromkeys(("WANDB_DIR", "WANDB_DATA_DIR"), str(tmp_path / "agent"))
    with mock.patch.dict(os.environ, WANDB_SWEEP_ID="id", PATH=path, **folders):
        yield call


def grid(definition):
    return [trial.config for trial in sweeps.next_runs(definition, [], n=100) if trial]


def arguments(hand_out, *trial):
    with mock.patch.object(wandb_agent, "AgentProcess") as process:
        hand_out(*trial)
    env, *command = process.call_args.kwargs["command"]
    program = ["python", "train.py"] if trial[0]["program"] == "train.py" else ["rpgcm-train"]
    assert (env, command[: len(program)]) == ("/usr/bin/env", program)
    return command[len(program) :]


@pytest.mark.slow
@pytest.mark.parametrize("name", SWEEPS)
def test_each_sweep_is_valid_and_each_of_its_trials_differs(name, hand_out, train):
    definition = yaml.safe_load((CONF / "sweep" / f"{name}.yaml").read_bytes())
    assert sweeps.schema_violations_from_proposed_config(definition) == []
    configs = [train(*arguments(hand_out, definition, values))[0] for values in grid(definition)]
    assert len({config.model_dump_json(exclude={"logger"}) for config in configs}) == len(configs) > 1


def test_the_ablation_sweep_has_every_row():
    definition = yaml.safe_load((CONF / "sweep" / "ablations.yaml").read_bytes())
    rows = definition["parameters"]["ablation"]["values"]
    assert sorted(rows) == sorted(file.stem for file in (CONF / "ablation").iterdir())


@pytest.mark.slow
def test_an_agents_process_trains_and_reports_the_sweeps_metric(
    hand_out, small_overrides, run, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)  # which has no train.py
    monkeypatch.setenv("PYTHONPATH", str(CONF.parent))
    shared = ["logger=wandb", "trainer.max_steps=2", f"run_dir={tmp_path / '扫描'}"]
    quick = ["model.glyph=false", "showcase.picture=null", "validation.baselines=false"]
    definition = load_sweep("lr", [*small_overrides, *shared, *quick])
    assert hand_out(definition, grid(definition)[0]).wait() == 0
    folder = tmp_path / "扫描" / "trial"
    assert yaml.safe_load((folder / "config.yaml").read_bytes())["optimizer"]["lr"] == 3e-5
    assert list(folder.glob("wandb/offline-run-*-trial"))
    metrics = json.loads((folder / "metrics.json").read_bytes())
    for name in SWEEPS:
        assert yaml.safe_load((CONF / "sweep" / f"{name}.yaml").read_bytes())["metric"]["name"] in metrics


def test_a_users_own_sweep_and_experiment_reach_an_agent_in_another_folder(hand_out, train, tmp_path):
    write(tmp_path, "我的/experiment/mine.yaml", "# @package _global_\ndefaults: [rpgcm_tiny]\nname: mine\n")
    write(tmp_path, "我的/sweep/rates.yaml", (CONF / "sweep/lr.yaml").read_text())
    definition = load_sweep("rates", ["experiment=mine", "--config-dir", "我的", "optimizer.lr=1,2"])
    with pytest.raises(UserError, match="lr, rates"):
        load_sweep("rate", ["--config-dir=我的"])
    with chdir(tmp_path.parent):
        (config,) = train(*arguments(hand_out, definition, grid(definition)[1]))
    assert (config.name, config.optimizer.lr) == ("mine", 2)


def test_a_preempted_trial_comes_back_to_its_folder(hand_out, train):
    definition = {"program": "train.py", "command": ["${env}", "python", "train.py", "${args_no_hyphens}"]}
    swept = {"experiment": {"value": "rpgcm_tiny"}}
    (first,) = train(*arguments(hand_out, definition, swept, "a"))
    recorded = {"settings": {"value": first.model_dump(mode="json")}, "_wandb": {"value": {"t": {"1": [1]}}}}
    assert train(*arguments(hand_out, definition, swept | recorded, "a")) == [first]
    assert (first.run_dir, first.logger.group) == (Path("outputs/sweep-id/a"), "sweep-id")


def test_overrides_choose_the_experiment_and_what_is_swept():
    overrides = [
        "experiment=rpgcm_base",
        "loss.loan=0",
        "loss.cross=0.5",
        "data.path=甲,乙",
        "logger.wandb_project=p",
    ]
    definition = load_sweep("loss_weights", overrides)
    assert sweeps.schema_violations_from_proposed_config(definition) == []
    assert definition["command"][2:-1] == [word for word in overrides if "," not in word]
    assert definition["parameters"] == {"data.path": {"values": ["'甲'", "'乙'"]}}
    assert definition["project"] == "p"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["rate"], "ablations, loss_weights, lr"),
        (["lr", "trainer.max_step=3"], "trainer.max_step"),
        (["lr", "optimizer.lr=1,-1"], "optimizer.lr=-1"),
        (["lr", "optimizer.lr=1"], "nothing to sweep"),
        (["lr", "optimizer.lr=1,2", "logger=csv"], "leave out logger=csv"),
        ([str(CONF / "train.yaml")], "not a sweep"),
    ],
)
def test_a_bad_sweep_is_one_line_before_it_is_created(words, message, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["rpgcm-sweep", "--print", *words])
    with pytest.raises(SystemExit) as stopped:
        sweep.main()
    assert message in stopped.value.code and "\n" not in stopped.value.code


def test_a_run_is_grouped_by_its_experiment_and_tagged_with_its_choices(train):
    (config,) = train("experiment=rpgcm_tiny", "ablation=sum", "logger=csv", "logger.tags=[古文,b]")
    assert config.logger.group == "rpgcm_tiny"
    assert config.logger.tags == ["experiment:rpgcm_tiny", "ablation:sum", "古文", "b"]
    assert train("experiment=rpgcm_tiny", "logger.group=甲")[0].logger.group == "甲"


def test_a_multirun_has_one_parent_and_group_and_leaves_nothing_else(train, tmp_path):
    files = [write(tmp_path, name, "學") for name in ("语料/甲", "语料_甲")]
    configs = train("--multirun", "experiment=rpgcm_tiny,rpgcm_base", "data.path=语料/甲,语料_甲")
    assert [config.data["path"] for config in configs] == ["语料/甲", "语料_甲"] * 2
    assert len({config.run_dir for config in configs}) == 4
    ((parent, group),) = {(config.run_dir.parent, config.logger.group) for config in configs}
    assert parent == Path("outputs") / group
    assert set(tmp_path.iterdir()) == {files[0].parent, files[1]}


def test_a_multirun_job_finds_its_folder_among_other_values(train):
    before = train("-m", "experiment=rpgcm_tiny", "seed=0,1", "run_dir=实验")
    after = train("run_dir=实验", "seed=range(2,0,-1)", "experiment=rpgcm_tiny", "trainer.max_steps=9", "-m")
    assert (
        (before[1].run_dir, before[1].seed) == (after[1].run_dir, after[1].seed) == (Path("实验/seed-1"), 1)
    )


def test_a_multirun_goes_on_after_a_failure_but_not_after_a_signal(train):
    jobs = ("-m", "experiment=rpgcm_tiny", "seed=0,1", "run_dir=x")
    with pytest.raises(SystemExit, match=r"failed: x/seed-0, x/seed-1$"):
        train(*jobs, each=UserError("diverged"))
    preempted = mock.Mock(side_effect=SystemExit(143))
    with pytest.raises(SystemExit, match="143"):
        train(*jobs, each=preempted)
    assert preempted.call_count == 1


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(errno.ENOSPC, "", "run/history.csv"), "^error: run/history.csv: the disk is full"),
        (OSError(errno.EDQUOT, ""), "^error: the disk quota"),
        (shutil.Error([("a", "b", str(OSError(errno.ENOSPC, "")))]), "^error: the disk is full"),
    ],
)
def test_a_full_disk_is_one_line(train, error, message):
    with pytest.raises(SystemExit, match=message):
        train("experiment=rpgcm_tiny", each=error)


def test_other_system_errors_keep_their_traceback(train):
    with pytest.raises(PermissionError):
        train("experiment=rpgcm_tiny", each=OSError(errno.EACCES, ""))
