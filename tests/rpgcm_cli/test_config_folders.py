"""Experiment and task files of a user's own."""

import sys
from pkgutil import resolve_name
from unittest import mock

import pytest
from saved_as import write

from rpgcm_cli import jobs

MINE = "# @package _global_\ndefaults: [rpgcm_tiny, _self_]\nname: mine\noptimizer: {lr: 0.5}\n"
TUNED = """# @package _global_
defaults: [finetune, override /task: moods, _self_]
name: tuned
model: {name: my-bert}
"""
SERVED = "# @package _global_\ndefaults: [override /task: moods, _self_]\nllm: {model: m}\nshots: 5\n"


@pytest.fixture
def command(tmp_path, monkeypatch):
    """A command line -> the configs that it would run."""
    monkeypatch.chdir(tmp_path)
    for name, text in {"mine": MINE, "tuned": TUNED, "served": SERVED}.items():
        write(tmp_path, f"我的/experiment/{name}.yaml", text.replace("\n", "\r\n"))
    write(tmp_path, "我的/task/moods.yaml", "defaults: [classification, _self_]\nname: moods\n")

    def call(line):
        monkeypatch.setattr(sys, "argv", line.split())
        with (
            mock.patch.object(jobs, "run_recipe") as run,
            mock.patch("rpgcm_cli.training.preparation.run_job", run),
        ):
            resolve_name(f"rpgcm_cli.commands.{sys.argv[0]}:main")()
        return [call.args[0] for call in run.call_args_list]

    return call


def test_an_experiment_is_found_wherever_the_flag_stands(command):
    for line in (
        "train trainer=ddp --config-dir 我的 experiment=mine seed=1",  # as a job script puts it
        "prepare job=corpus -cd 我的 experiment=mine seed=1",
        "train experiment=mine --multirun seed=0,1 --config-dir=我的 logger=csv",
    ):
        config = command(line)[-1]
        assert (config.name, config.optimizer.lr, config.model.hidden_size, config.seed) == (
            "mine",
            0.5,
            192,
            1,
        )


def test_a_fine_tunings_experiment_keeps_its_keys_in_every_command(command):
    for start in ("train", "evaluate", "prepare job=assets"):
        (config,) = command(f"{start} --config-dir 我的 experiment=tuned")
        assert (config.name, config.task.name, config.model.name) == ("tuned", "moods", "my-bert")
    (config,) = command("evaluate --config-dir 我的 experiment=served")
    assert (config.recipe, config.llm.model, config.shots) == ("fewshot", "m", 5)


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ("", MINE, "hrtune_tiny, mine, new, "),
        ("experiment=min", MINE, "hrtune_tiny mine new "),
        ("experiment=finetune", MINE, "kristeva, moods, "),
        ("experiment=new", MINE.partition("\n")[2], "must start with `# @package _global_`"),
        ("experiment=new", f"\ufeff{MINE}", "without a BOM"),
        ("experiment=new", f"{MINE}seed: 1: 2\n", "new.yaml, line 5: not YAML"),
        ("experiment=new", f"{MINE}# 子曰".encode("gbk"), "new.yaml, line 5: not UTF-8"),
        ("experiment=new", f"{MINE}batch: {{row: 3}}", "batch.row=3: no such key"),
        ("experiment=new", f"{MINE}recipe: distil", "no such kind of run"),
        ("-cd 我的", MINE, "takes one folder"),
    ],
)
def test_a_fault_is_one_line_that_knows_the_users_files(command, tmp_path, arguments, content, message):
    (tmp_path / "我的/experiment/new.yaml").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    with pytest.raises(SystemExit) as stopped:
        command(f"train --config-dir 我的 {arguments}")
    assert message in stopped.value.code and "\n" not in stopped.value.code


def test_a_file_that_would_not_be_read_is_refused(command, tmp_path):
    for folder, message in [("gone", "no such folder"), ("我的/task", "holds no file such as")]:
        with pytest.raises(SystemExit, match=message):
            command(f"train --config-dir {folder} experiment=rpgcm_tiny")
    write(tmp_path, "我的/experiment/rpgcm_base.yaml", MINE)
    with pytest.raises(SystemExit, match=r"rpgcm_base\.yaml: .* rename yours"):
        command("train --config-dir 我的 experiment=rpgcm_base")
