import json
import subprocess
import sys

import pytest
import yaml
from PIL import Image

from rpgcm_cli.commands import compare
from rpgcm_cli.config_folders import CONF
from runkit.history import HistoryWriter
from runkit.runs.comparison import load_runs, plot_curves


def make_run(folder, lr, losses, final=None):
    folder.mkdir(parents=True)
    config = {"run_dir": str(folder), "seed": 0, "optimizer": {"lr": lr}, "logger": {"group": folder.name}}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    writer = HistoryWriter(folder)
    for step, loss in losses.items():
        writer.write({"train/loss": loss}, step)
    if final:
        (folder / "metrics.json").write_text(json.dumps(final))


@pytest.fixture
def runs(tmp_path):
    parent = tmp_path / "runs"
    make_run(parent / "a [done]", 0.1, {1: 9, 2: 8}, {"step": 2, "train/loss": 8, "parameters": 1234567})
    make_run(parent / "b_given_more_steps", 0.2, {1: 7, 3: 6}, {"step": 1, "train/loss": 7})
    make_run(parent / "刚开始", 0.3, {})
    return parent


def test_a_parent_folder_is_printed_and_plotted_without_torch(runs, tmp_path):
    script = (
        "import sys; from rpgcm_cli.commands.compare import main; main(); assert 'torch' not in sys.modules"
    )
    command = [sys.executable, "-c", script, runs, "--plot", tmp_path / "new" / "plot.png"]
    result = subprocess.run(command, cwd=CONF.parent, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("1. a [done]\n2. b_given_more_steps\n3. 刚开始\n")
    assert [line.split() for line in result.stdout.splitlines() if line.startswith(" ")] == [
        ["run", "1", "2", "3"],
        ["optimizer.lr", "0.1", "0.2", "0.3"],
        ["state", "finished", "unfinished", "unfinished"],
        ["step", "2", "3", "0"],
        ["parameters", "1,234,567", "-", "-"],
        ["train/loss", "8", "6", "-"],
    ]
    assert Image.open(tmp_path / "new" / "plot.png").width > 400


def test_a_shell_pattern_may_take_in_an_earlier_plot(runs):
    (runs / "comparison.png").touch()
    assert [run.name for run in load_runs(sorted(runs.iterdir()))] == [
        "a [done]",
        "b_given_more_steps",
        "刚开始",
    ]


def test_each_run_has_its_own_curve(runs):
    (axes,) = plot_curves(load_runs([runs]), ["train/loss"]).axes
    assert [line.get_xydata().tolist() for line in axes.lines] == [[[1, 9], [2, 8]], [[1, 7], [3, 6]], []]


def test_many_runs_of_one_name_all_show_in_a_narrow_terminal(tmp_path, monkeypatch, capsys):
    for index in range(12):
        make_run(tmp_path / f"{index:02}" / "run", 0.1005 + index, {})
    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setattr(sys, "argv", ["rpgcm-compare", *map(str, sorted(tmp_path.iterdir()))])
    compare.main()
    lines = capsys.readouterr().out.splitlines()
    rates = [word for line in lines if "optimizer.lr" in line for word in line.split()[1:]]
    assert "12. 11/run" in lines and rates == [str(0.1005 + index) for index in range(12)]


@pytest.mark.parametrize(
    ("words", "broken", "message"),
    [
        (["gone"], None, "gone: no such folder"),
        (["."], None, "no run here"),
        (["runs", "--metrics", "val/*"], None, "parameters, train/loss"),
        (["runs", "--plot", "plot.docx"], None, "plot.docx: the plot could not be saved"),
        (["runs"], "config.yaml", "config.yaml: could not be read"),
        (["runs"], "metrics.json", "metrics.json: could not be read"),
    ],
)
def test_bad_input_is_one_line(runs, monkeypatch, words, broken, message):
    if broken:
        (runs / "刚开始" / broken).write_text("{[")
    monkeypatch.chdir(runs.parent)
    monkeypatch.setattr(sys, "argv", ["rpgcm-compare", *words])
    with pytest.raises(SystemExit) as stopped:
        compare.main()
    assert message in stopped.value.code and "\n" not in stopped.value.code
