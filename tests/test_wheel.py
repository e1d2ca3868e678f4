"""The package as a user without the checkout has it."""

import ast
import json
import os
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from importlib.metadata import packages_distributions
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import ModelCard
from PIL import Image
from saved_as import write

from runkit.errors import UserError, import_extra

ROOT = Path(__file__).parents[1]
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())
PACKAGES = SETTINGS["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A new venv with the wheel in it. It borrows the dependencies, and not the link to the checkout."""
    folder = tmp_path_factory.mktemp("venv")
    venv.create(folder, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--quiet", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "--no-deps", "--no-compile", ROOT], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    names = {path.name for path in site.iterdir() if path.suffix != ".dist-info"}
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def run(program, *arguments, cwd=folder, **env):
        command, env = [folder / "bin" / program, *arguments], os.environ | {"PYTHONPATH": ""} | env
        result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return SimpleNamespace(site=site, names=names, run=run)


def test_it_holds_every_file_of_the_packages_and_nothing_beside_them(installed):
    def files(folder):
        return {path.relative_to(folder) for path in folder.rglob("[!.]*.*") if path.suffix != ".pyc"}

    assert installed.names == set(PACKAGES)
    for name in PACKAGES:
        configs = {"conf" / path for path in files(ROOT / "conf")} if name == "rpgcm_cli" else set()
        assert files(installed.site / name) == files(ROOT / name) | configs
    assert {file.name for file in installed.site.glob("rpgcm-*/licenses/*")} == {"LICENSE", "NOTICE"}


@pytest.mark.slow
@pytest.mark.parametrize("script", SETTINGS["project"]["scripts"])
def test_each_command_answers_help(installed, script):
    assert "--" in installed.run(script, "--help")


def test_every_import_is_declared():
    def plain(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    extras = [
        names for extra, names in SETTINGS["project"]["optional-dependencies"].items() if extra != "dev"
    ]
    declared = {plain(name) for names in (SETTINGS["project"]["dependencies"], *extras) for name in names}
    provided = {
        module for module, names in packages_distributions().items() if declared & {*map(plain, names)}
    }
    imported = set()
    for file in (file for name in PACKAGES for file in (ROOT / name).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    assert "torch" in imported and not imported - provided - {*PACKAGES} - sys.stdlib_module_names


@pytest.mark.slow
def test_anyones_texts_and_experiment_become_a_model_that_loads_offline_elsewhere(installed, texts, tmp_path):
    experiment = "# @package _global_\ndefaults: [rpgcm_tiny, _self_]\nname: mine\ntrainer: {max_steps: 2}\n"
    write(tmp_path, "conf/experiment/mine.yaml", experiment)
    arguments = ["--config-dir", "conf", "experiment=mine", f"data.path={texts}"]
    printed = installed.run("rpgcm-train", *arguments, "data.heldout=0.1", "run_dir=训练 (1)", cwd=tmp_path)
    run_dir = tmp_path / "训练 (1)"
    assert "不亦[MASK]乎" in printed
    metrics = json.loads((run_dir / "metrics.json").read_text())
    assert metrics["step"] == 2
    assert {"train/mlm_loss", "train/loan_loss", "train/cross_loss", "val/han_loss"} <= set(metrics)
    assert {"config.yaml", "checkpoints", "model", "wandb"} <= {path.name for path in run_dir.iterdir()}
    assert Image.open(run_dir / "sentence.png").width > 1000

    moved = (run_dir / "model").rename(tmp_path / "elsewhere")
    card = ModelCard.load(moved / "README.md")
    assert f"{metrics['val/han_loss']:.4g}" in card.text and str(tmp_path.parent) not in str(card)
    script = f"""
folder = {str(moved)!r}
{re.search("```python(.*?)```", card.text, re.S)[1]}
import transformers
batch = tokenizer("學而時習之", return_tensors="pt")
for name in ("", "ForMaskedLM", "ForSequenceClassification", "ForTokenClassification"):
    assert getattr(transformers, "AutoModel" + name).from_pretrained(folder)(**batch)[0].isfinite().all()
print(len(rpgcm.fill_mask(folder, "不亦[MASK]乎")[0]), rpgcm.__path__[0])
"""
    empty = str(tmp_path / "nothing")
    printed = installed.run("python", "-c", script, HF_HUB_OFFLINE="1", HF_HOME=empty, RPGCM_CACHE=empty)
    assert printed == f"5 {installed.site / 'rpgcm'}\n"
    assert not (tmp_path / "nothing" / "assets").exists()


def test_a_missing_extra_names_an_install_that_needs_no_checkout():
    with pytest.raises(UserError, match=r"run `pip install 'anyio>=\S+' 'openai>=\S+'`"):
        import_extra("absent", "llm")
