"""The code of the README and the tutorial. Added overrides shrink the models and stand in for downloads."""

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

from rpgcm_cli.config import builder_config, load_config

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
QUICK = ["trainer.max_steps=1", "trainer.accelerator=cpu", "trainer.precision=32-true", "logger=csv"]


def config_of(overrides, script):
    """A job of prepare.py that builds no benchmark takes the overrides of the run that it prepares for."""
    if script != "prepare" or builder_config(overrides):
        return load_config(overrides, script)
    overrides = [word for word in overrides if not word.startswith("job=")]
    if not any(word.startswith("experiment=") for word in overrides):
        overrides = ["experiment=rpgcm_tiny", *overrides]
    return load_config(overrides)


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
            case ["printf", text, ">", file]:
                Path(file).write_text(text.replace("\\n", "\n"), encoding="utf-8")
            case ["make", target]:
                recipe = subprocess.check_output(["make", "--dry-run", target], cwd=ROOT, text=True)
                for script, overrides in re.findall(r"python (train|evaluate|prepare)\.py (.*)", recipe):
                    load_config(shlex.split(overrides), script)
            case ["pip", "install", package] if found := re.fullmatch(r"\.(?:\[(.*)\])?", package):
                assert set(re.findall(r"\w+", found[1] or "")) <= set(PROJECT["optional-dependencies"])
            case ["slurm/submit", *rest]:
                for script in ("prepare", "pretrain"):
                    self(shlex.join(["sbatch", f"slurm/{script}.sbatch", *rest]))
            case ["sbatch", *rest]:
                script, *overrides = (word for word in rest if not word.startswith("--"))
                launched = re.search(
                    r"^launch\w* (?:python )?(\w+)\S* (.*) \"\$@\"", (ROOT / script).read_text(), re.M
                )
                own = [word for word in shlex.split(launched[2]) if "$" not in word]
                config_of([*own, *overrides], launched[1])
            case ["python", "train.py" | "evaluate.py" | "prepare.py" as script, *overrides]:
                assert (ROOT / script).exists()
                self(shlex.join([f"rpgcm-{script.removesuffix('.py')}", *overrides]))
            case ["rpgcm-train" | "rpgcm-evaluate" | "rpgcm-prepare" | "rpgcm-app" as program, *overrides]:
                if (smaller := self.shrink(config_of(overrides, program.removeprefix("rpgcm-")))) is not None:
                    self.run(program, *overrides, *smaller)
            case ["rpgcm-annotate" | "rpgcm-export" | "rpgcm-predict" | "rpgcm-punctuate", *_]:
                self.run(*words)
            case ["rpgcm-sweep", *arguments]:
                self.run(*words, "--print")
            case ["rpgcm-compare", *arguments]:
                self.run(words[0], *(name for word in arguments for name in glob.glob(word) or [word]))  # noqa: PTH207
            case _:
                pytest.fail(f"this test does not know the command: {line}")

    def run(self, *words):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "argv", list(words))
            resolve_name(PROJECT["scripts"][words[0]])()


def annotator_overrides(root, texts):
    """Stands in for the three data sets of task=annotators."""
    words = [" ".join(f"{character}/n" for character in text[:20] if character.isalpha()) for text in texts]
    names = ["孔\tB-PER\n" + "".join(f"{c}\tO\n" for c in text[:20] if c.isalpha()) for text in texts]
    for train, test, rows in [
        ("古文原文/甲/上/text.txt", "古文原文/乙/上/text.txt", texts),
        ("data_and_doc/zuozhuan_train_utf8.txt", "data_and_doc/EvaHan_testa_gold.txt", words),
        ("ner/train.txt", "ner/test.txt", names),
    ]:
        write(root, train, "\n".join(rows[4:]))
        write(root, test, "\n".join(rows[:4]))
    works = ["task.suite.punctuator.train=['甲/*']", "task.suite.punctuator.test=['乙/*']"]
    return [f"data.path={root}", "data.heldout=0", *works]


@pytest.fixture
def shell(small_overrides, small_bert, small_qwen, texts, paragraphs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my").mkdir()
    (tmp_path / "my/texts").symlink_to(texts)
    write(tmp_path, "my/books/孟子.txt", "孟子見梁惠王王曰叟不遠千里而來\n")
    annotators = annotator_overrides(tmp_path / "public", [text for text, _ in paragraphs[:20]])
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
        if config.task.name == "annotators":
            return [*QUICK, *annotators, f"model.name={small(config.model.name, small_bert)}"]
        suite = getattr(config.task, "suite", [config.task.name])
        if not (task := next((name for name in suite if name in files), None)):
            return None
        overrides = [
            *QUICK,
            f"data.path={files[task]}",
            *(f"task.suite.{t}=null" for t in suite if t != task),
        ]
        if config.recipe != "ask":
            if config.recipe == "evaluate":
                overrides.append("seeds=[0]")
            return [*overrides, f"model.name={small(config.model.name, small_bert)}"]
        if config.solver.name == "virtual":
            overrides.append(f"solver.encoder={small_bert}")
        if config.llm.base_url:
            return [*overrides, f"llm.base_url={examinee.url}"]
        return [
            *overrides,
            f"model.name={small(config.llm.model, small_qwen())}",
            "solver=direct",
            "solver.read=logprobs",
        ]

    with scripted_server(historian) as server, scripted_server("答案：B") as examinee:
        yield Shell(shrink, {})


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.M | re.S)


def follow(page, shell):
    names = {}
    for language, code in blocks(page):
        assert language in ("bash", "python")
        if language == "python":
            exec(code, names)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                shell(line)


@pytest.mark.slow
def test_the_readmes_code_runs(shell):
    follow("README.md", shell)
    runs = [file.read_text() for file in Path("outputs").glob("*/config.yaml")]
    recipes = {re.search(r"^recipe: (\w+)", config, re.M)[1] for config in runs}
    assert recipes >= {"pretrain", "finetune", "evaluate", "hrtune", "ask"}
    assert Path("annotated.html").exists() and Path("punctuated/孟子.txt").exists()


@pytest.mark.slow
def test_the_tutorials_code_runs(shell):
    follow("docs/tutorial.md", shell)
    header, *rows = Path("labelled.csv").read_text(encoding="utf-8-sig").splitlines()
    assert (header, len(rows)) == ("text,prediction,probability", 2)
    assert Path("annotated.html").exists()


def test_the_chinese_readme_shows_only_commands_of_the_english_one():
    def commands(page):
        return {line.partition("#")[0].strip() for _, code in blocks(page) for line in code.splitlines()}

    assert set() < commands("README.zh.md") <= commands("README.md")


def test_an_unknown_command_fails():
    with pytest.raises(pytest.fail.Exception, match="does not know"):
        Shell(None, {})("python predict.py")
