"""The README's code, in its order. Overrides are added that shrink the models and stand in for downloads."""

import glob
import json
import re
import shlex
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from string import Template

import pytest
from history_papers import historian, passages
from history_papers import paragraphs as paper_paragraphs
from saved_as import lines, table, write
from scripted_server import scripted_server

from workbench.cli import load_config

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
QUICK = ["trainer.max_steps=1", "trainer.accelerator=cpu", "trainer.precision=32-true", "logger=csv"]


@dataclass
class Shell:
    """Runs a line in this process, or checks it where it needs a cluster, an install or minutes."""

    shrink: object  # a config -> overrides, or None where there are no small files to run it on
    variables: dict

    def __call__(self, line):
        words = shlex.split(Template(line).substitute(self.variables), comments=True)
        match words:
            case [] | ["source", ".venv/bin/activate"]:
                pass
            case [assignment] if re.match(r"\w+=", assignment):
                self.variables.update([assignment.split("=", 1)])
            case ["make", target]:
                recipe = subprocess.check_output(["make", "--dry-run", target], cwd=ROOT, text=True)
                for script, overrides in re.findall(r"python (train|evaluate|prepare)\.py (.*)", recipe):
                    load_config(shlex.split(overrides), script)
            case ["pip", "install", package] if found := re.fullmatch(r"\.(?:\[(.*)\])?", package):
                assert set(re.findall(r"\w+", found[1] or "")) <= set(PROJECT["optional-dependencies"])
            case ["sbatch", *rest]:
                script, *overrides = (word for word in rest if not word.startswith("--"))
                launched = re.search(
                    r"^launch\w* (?:python )?(\w+)\S* (.*) \"\$@\"", (ROOT / script).read_text(), re.M
                )
                own = [word for word in shlex.split(launched[2]) if "$" not in word]
                load_config([*own, *overrides], launched[1])
            case ["python", "train.py" | "evaluate.py" | "prepare.py" as script, *overrides]:
                assert (ROOT / script).exists()
                self(shlex.join([f"rpgcm-{script.removesuffix('.py')}", *overrides]))
            case ["rpgcm-train" | "rpgcm-evaluate" | "rpgcm-prepare" | "rpgcm-app" as program, *overrides]:
                if (
                    smaller := self.shrink(load_config(overrides, program.removeprefix("rpgcm-")))
                ) is not None:
                    self.run(program, *overrides, *smaller)
            case ["rpgcm-sweep", *arguments]:
                self.run(*words, "--print")
            case ["rpgcm-compare", *arguments]:
                self.run(words[0], *(name for word in arguments for name in glob.glob(word) or [word]))  # noqa: PTH207
            case _:
                pytest.fail(f"README.md has a command that this test does not know: {line}")

    def run(self, *words):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "argv", list(words))
            resolve_name(PROJECT["scripts"][words[0]])()


@pytest.fixture
def shell(small_overrides, small_bert, small_qwen, texts, paragraphs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my").mkdir()
    (tmp_path / "my/texts").symlink_to(texts)
    write(tmp_path, "papers/甲.md", "\n\n".join(paper_paragraphs(passages())))
    poems = [
        {"poem": text, "holistic": 1 + n % 5, "line1": 1 + n % 5}
        for n, (text, _) in enumerate(paragraphs[:10])
    ]
    exam = [["passage", "question", *"ABCD", "answer"], [paragraphs[0][0], "何也", *"甲乙丙丁", "B"]]
    history = {"example": [{"year": "2020", "question": "何也\nA．甲\nB．乙", "answer": ["B"]}]}
    files = {
        "fspc": write(tmp_path, "poems.jsonl", lines(poems)),
        "crisis": write(tmp_path, "exam.csv", table(exam)),
        "gaokao_history": write(tmp_path, "history.json", json.dumps(history)),
    }

    def small(name, stand_in):
        """A model that an earlier line has made stays."""
        return name if Path(name).is_dir() else stand_in

    def shrink(config):
        if config.dry_run:
            return []
        if config.recipe == "app":
            return ["dry_run=true"]
        if config.recipe == "pretrain":
            is_small = (config.name, config.data["path"]) == ("rpgcm_tiny", "my/texts")
            return [*small_overrides[2:], *QUICK, "showcase.picture=null"] if is_small else None
        if config.recipe == "hrtune":
            return [*QUICK, f"model.name={small_qwen()}"] if config.name == "hrtune_tiny" else None
        if config.recipe == "build_hrbench":
            return [f"llm.base_url={server.url}"]
        if config.recipe not in ("finetune", "evaluate", "ask"):
            return None
        suite = getattr(config.task, "suite", [config.task.name])
        if not (task := next((name for name in suite if name in files), None)):
            return None
        overrides = [
            *QUICK,
            f"data.path={files[task]}",
            *(f"task.suite.{t}=null" for t in suite if t != task),
        ]
        if config.recipe != "ask":
            overrides += ["seeds=[0]"] * (config.recipe == "evaluate")
            return [*overrides, f"model.name={small(config.model.name, small_bert)}"]
        overrides += [f"solver.encoder={small_bert}"] * (config.solver.name == "virtual")
        if config.llm.base_url:
            return [*overrides, f"llm.base_url={examinee.url}"]
        return [*overrides, f"model.name={small(config.llm.model, small_qwen())}", "llm.max_tokens=2"]

    with scripted_server(historian) as server, scripted_server("答案：B") as examinee:
        yield Shell(shrink, {})


def test_the_readmes_code_runs(shell):
    names = {}
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / "README.md").read_text(), re.M | re.S):
        assert language in ("bash", "python")
        if language == "python":
            exec(code, names)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                shell(line)
    runs = [file.read_text() for file in Path("outputs").glob("*/config.yaml")]
    recipes = {re.search(r"^recipe: (\w+)", config, re.M)[1] for config in runs}
    assert recipes >= {"pretrain", "finetune", "evaluate", "hrtune", "ask"}


def test_an_unknown_command_fails():
    with pytest.raises(pytest.fail.Exception, match="does not know"):
        Shell(None, {})("python predict.py")
