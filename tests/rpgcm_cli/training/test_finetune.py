import json
import shutil
import subprocess
import sys

import pytest
import torch
from reading_questions import made_up
from safetensors.torch import load_file
from saved_as import lines, table, write
from transformers import pipeline
from wandb_files import starts

from closeread.sources import read_questions
from rpgcm.evergreen.answering import answer
from rpgcm.tasks.marks import take_marks
from rpgcm.tasks.module import TaskModule
from rpgcm_cli.commands import compare
from rpgcm_cli.commands import prepare as prepare_command
from rpgcm_cli.config import load_config
from rpgcm_cli.config_folders import CONF
from rpgcm_cli.scoring.ask import ask
from rpgcm_cli.scoring.evaluate import evaluate
from rpgcm_cli.training.evergreen import evergreen
from rpgcm_cli.training.finetune import finetune
from runkit.errors import UserError
from runkit.predictions import read_outcomes

SAMPLE = ["data.max_train=12", "data.max_test=10", "data.cut=0.8"]
PAPER_TASKS = {
    "ccmrc": ["clt", "atrc", "ncr", "chid"],
    "c3bench": ["c3bench_cls", "c3bench_retr", "c3bench_ner", "c3bench_punc"],
    "wyweb": ["punc", "glner", "gjc", "tlc", "fspc", "wywrc", "irc"],
}


@pytest.fixture(scope="module")
def books(paragraphs, tmp_path_factory):
    return write(tmp_path_factory.mktemp("books"), "我的.csv", table([["text", "label"], *paragraphs[::4]]))


@pytest.fixture(scope="module")
def suites(shared_data, paragraphs, tmp_path_factory):
    """Each suite's folder. A task whose files cannot be had gets other real rows, in its own layout."""
    root, rows = tmp_path_factory.mktemp("suites"), paragraphs[::10]
    for task in ("glner", "tlc", "fspc", "wywrc", "irc"):
        shutil.copytree(
            shared_data / "wyweb/data/tasks" / task, root / "wyweb" / task, copy_function=shutil.copyfile
        )
    marked = [(w, {i: m for i, _, m in marks}) for w, _, marks in (take_marks(text) for text, _ in rows)]
    punc = [(text, "".join(marks.get(i, "O") for i in range(len(text)))) for text, marks in marked]
    write(root, "wyweb/punc/dev.tsv", table(punc, "\t"))
    write(root, "wyweb/gjc/dev.tsv", table([({"论语": "儒藏", "孟子": "子藏"}[b], t) for t, b in rows], "\t"))
    c3bench = [
        {
            "classical_Chinese": t,
            "source": b,
            "category": {"论语": "儒", "孟子": "史"}[b],
            "entity": [e for e in ("孟子", "子") if e in t],
        }
        for t, b in rows
    ]
    write(root, "c3bench/C3_bench.json", json.dumps(c3bench))
    ncr = json.loads((shared_data / "acre/3_DATASET/ACRC/original_data/ancient.json").read_bytes())[:30]
    write(root, "ccmrc/ncr/dev.json", json.dumps(ncr))
    write(
        root,
        "ccmrc/clt/dev.json",
        json.dumps(ncr).replace('"Choices"', '"choice"').replace('"Content"', '"content"'),
    )
    write(root, "ccmrc/atrc/dev.csv", (shared_data / "cclue/data/mrc/dev.csv").read_text(encoding="utf-8"))
    few = map(json.loads, (shared_data / "chid/datasets/chid/dev_few_all.json").read_bytes().splitlines())
    chid = [r | {"candidates": [r["candidates"]], "groundTruth": [r["candidates"][r["answer"]]]} for r in few]
    write(root, "ccmrc/chid/validation.json", lines(chid))
    return root


@pytest.mark.slow
@pytest.mark.parametrize("suite", PAPER_TASKS)
def test_every_task_of_the_paper_trains_and_scores(tuning, suites, tmp_path, suite):
    config = tuning(
        f"task={suite}", f"data.path={suites / suite}", f"run_dir={tmp_path}", *SAMPLE, script="evaluate"
    )
    metrics = evaluate(config)
    assert [task.name for task in config.tasks] == PAPER_TASKS[suite]
    table = (tmp_path / "results.md").read_text()
    for task in config.tasks:
        run = json.loads((tmp_path / task.name / "seed-0/metrics.json").read_text())
        assert (
            run["step"] == 2 and 0 < run["train/loss"] < 5 and 0 < run["n"] == metrics[f"{task.name}/n"] <= 10
        )
        assert run[f"{task.metric}_low"] <= run[task.metric] == metrics[f"{task.name}/{task.metric}"]
        row = next(line for line in table.splitlines() if line.startswith(f"| {task.name} "))
        assert f"{task.paper['rpgcm_large']:.1f}" in row and ("trained on a cut" in row) == (
            task.name != "fspc"
        )
    assert metrics["average"] == pytest.approx(
        sum(metrics[f"{t.name}/{t.metric}"] for t in config.tasks) / len(config.tasks)
    )


@pytest.mark.parametrize(
    ("task", "folder"),
    [
        ("cclue", "cclue/data"),
        ("chisiec", "chisiec"),
        ("tlc_fine", "wyweb/data/tasks"),
        ("fewclue_chid", "chid/datasets/chid"),
        ("c3", "c3"),
        ("evahan", "evahan/2022"),
    ],
)
@pytest.mark.slow
def test_the_extra_tasks_train_and_score_on_their_own_files(tuning, shared_data, tmp_path, task, folder):
    config = tuning(
        f"task={task}", f"data.path={shared_data / folder}", f"run_dir={tmp_path}", *SAMPLE, script="evaluate"
    )
    sizes = [value for name, value in evaluate(config).items() if name.split("/")[-1] == "n"]
    assert len(sizes) == len(config.tasks) and all(sizes)
    assert "paper" not in (tmp_path / "results.md").read_text()


@pytest.mark.slow
def test_a_users_csv_and_an_rpgcm_export_become_a_model_for_plain_transformers(small_rpgcm, books, tmp_path):
    run_dir = tmp_path / "微调 (1)"
    command = [sys.executable, "train.py", "experiment=finetune", "task=classification", f"data.path={books}"]
    command += [
        f"model.name={small_rpgcm}",
        f"run_dir={run_dir}",
        "optimizer.lr=5e-3",
        "epochs=8",
        "batch.size=16",
    ]
    result = subprocess.run(command, cwd=CONF.parent, capture_output=True, text=True)
    assert result.returncode == 0 and "95% interval" in result.stdout, result.stderr
    metrics = json.loads((run_dir / "metrics.json").read_text())
    assert metrics["accuracy"] > 0.9 > metrics["majority"] and {"n", "macro_f1", "val/accuracy"} <= set(
        metrics
    )

    classify = pipeline("text-classification", str(run_dir / "model"))
    texts = books.read_text(encoding="utf-8").splitlines()
    for row in read_outcomes(run_dir)["classification"].seeds[0][:10]:
        (found,) = classify(texts[int(row.details["place"].split()[-1]) - 1].rpartition(",")[0])
        assert found["score"] == pytest.approx(row.details["probabilities"][found["label"]], abs=1e-2)
    (start,) = starts(run_dir)
    logged = {key.partition(".")[0] for row in start["history"] for key in row["item"]}
    assert {"test/accuracy", "val/macro_f1", "results"} <= logged


def test_an_interrupted_suite_goes_on_to_the_same_weights_and_redoes_nothing(
    tuning, books, tmp_path, monkeypatch
):
    def run(name, *overrides):
        settings = ["seeds=[0,1]", "trainer.max_steps=4", "trainer.checkpoint_every=2", "data.max_test=9"]
        settings += ["task=classification", f"data.path={books}", f"run_dir={tmp_path / name}"]
        return evaluate(tuning(*settings, *overrides, script="evaluate"))

    steps, training_step = [], TaskModule.training_step

    def counted(module, batch, index):
        steps.append(module.global_step)
        if len(steps) == 8:
            raise MemoryError
        return training_step(module, batch, index)

    unbroken = run("unbroken")
    monkeypatch.setattr(TaskModule, "training_step", counted)
    with pytest.raises(MemoryError):
        run("broken")
    with pytest.raises(UserError, match="max_steps was 4"):
        run("broken", "seeds=[1]", "trainer.max_steps=5")
    assert run("broken") == unbroken and steps[8:] == [2, 3]
    assert (unbroken["seeds"], unbroken["n"]) == (2, 9) and "accuracy_std" in unbroken
    files = [
        tmp_path / name / f"classification/seed-{s}/model/model.safetensors"
        for name in ("unbroken", "broken")
        for s in (0, 1)
    ]
    first, second, first_again, second_again = (file.read_bytes() for file in files)
    assert first == first_again != second == second_again
    assert not list(tmp_path.glob("*/*/*/checkpoints"))
    assert len(read_outcomes(tmp_path / "broken")["classification"].seeds) == 2
    run("broken", "seeds=[1]")
    assert len(read_outcomes(tmp_path / "broken")["classification"].seeds) == 1

    for change, message in [
        ("optimizer.lr=0.1", "optimizer.lr was 0.001"),
        ("data.max_test=8", "data.max_test was 9"),
    ]:
        with pytest.raises(UserError, match=message):
            run("broken", change)


def test_a_model_that_was_trained_on_in_place_does_not_inherit_old_scores(
    tuning, small_bert, books, tmp_path
):
    folder = shutil.copytree(small_bert, tmp_path / "model")
    config = tuning(
        "task=classification",
        f"data.path={books}",
        f"model.name={folder}",
        f"run_dir={tmp_path / 'run'}",
        script="evaluate",
    )
    evaluate(config)
    weights = (folder / "model.safetensors").read_bytes()
    (folder / "model.safetensors").write_bytes(weights[:-4] + bytes(4 * [1]))
    with pytest.raises(UserError, match=r"model\.contents was"):
        evaluate(config)


def test_a_fine_tuned_model_is_only_scored_and_never_on_what_it_saw(
    tuning, books, tmp_path, monkeypatch, capsys
):
    task, first = ["task=classification", f"data.path={books}"], tmp_path / "first"
    trained = finetune(tuning(*task, f"run_dir={first}", "data.cut=0.5", "data.max_train=40"))
    task += [f"model.name={first / 'model'}", f"against={first}"]
    scored = evaluate(tuning(*task, f"run_dir={tmp_path / 'again'}", "logger=wandb", script="evaluate"))
    assert (scored["n"], scored["macro_f1"]) == (trained["n"], trained["macro_f1"])
    assert (scored["difference"], scored["p_value"]) == (0, 1)
    assert len(starts(tmp_path / "again")) == 1 and not list((tmp_path / "again").rglob("*.safetensors"))

    monkeypatch.setattr(sys, "argv", ["rpgcm-compare", "--paired", str(tmp_path / "again"), str(first)])
    compare.main()
    assert "| +0.0 (" in capsys.readouterr().out
    other = write(tmp_path, "other.csv", "text,label\n学而,论语\n")
    with pytest.raises(UserError, match="scored other examples"):
        evaluate(tuning(*task, f"run_dir={tmp_path / 'other'}", f"data.path={other}", script="evaluate"))
    with pytest.raises(UserError, match="recipe was finetune"):
        evaluate(tuning(*task, f"run_dir={first}", script="evaluate"))


def test_a_score_says_how_many_of_its_examples_any_fine_tuning_saw(tuning, books, paragraphs, tmp_path):
    other = write(tmp_path, "other.csv", table([["text", "label"], *paragraphs[1::20]]))
    first, second, count = tmp_path / "first", tmp_path / "second", len(paragraphs[::4])
    finetune(tuning("task=classification", f"data.path={books}", f"data.test={other}", f"run_dir={first}"))
    assert "share their text" not in (first / "results.md").read_text()

    again = ["task=classification", f"model.name={first / 'model'}"]
    evaluate(tuning(*again, f"data.path={books}", f"run_dir={tmp_path / 'scored'}", script="evaluate"))
    finetune(tuning(*again, f"data.path={other}", f"data.test={books}", f"run_dir={second}"))
    for folder in (tmp_path / "scored", second):
        assert f"{count} share their text with training" in (folder / "results.md").read_text()
    with pytest.raises(UserError, match="seeds has no effect"):
        evaluate(tuning(*again, f"data.path={books}", "seeds=[0,1]", script="evaluate"))


def test_a_finished_run_takes_more_steps_but_no_setting_that_it_would_not_use(tuning, books, tmp_path):
    def run(*overrides):
        return finetune(
            tuning("task=classification", f"data.path={books}", f"run_dir={tmp_path}", *overrides)
        )

    assert run()["accuracy"] == run()["accuracy"]
    for change, message in [("optimizer.lr=0.1", "lr was 0.001"), ("trainer.max_steps=1", "max_steps was 2")]:
        with pytest.raises(UserError, match=message):
            run(change)
    assert run("optimizer.lr=0.1", "trainer.max_steps=3")["step"] == 3


def test_a_suite_checks_every_task_before_it_trains_one(tuning, shared_data, tmp_path):
    settings = ["task=wyweb", f"data.path={shared_data / 'wyweb/data/tasks'}", f"run_dir={tmp_path / 'run'}"]
    with pytest.raises(UserError, match=r"to score gjc on.*task.suite.gjc=null leaves this task out"):
        evaluate(tuning(*settings, "task.suite.punc=null", *SAMPLE, script="evaluate"))
    assert not (tmp_path / "run").exists()


def test_a_task_file_of_the_users_own_is_fetched_from_its_source_ahead_of_time(
    small_bert, books, tmp_path, monkeypatch, caplog
):
    write(tmp_path, "origin/books/train.csv", books.read_text(encoding="utf-8").replace("text,", "句子,"))
    shutil.copy(tmp_path / "origin/books/train.csv", tmp_path / "origin/books/dev.csv")
    script = "git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm a; git rev-parse HEAD"
    commit = subprocess.check_output(script, shell=True, cwd=tmp_path / "origin", text=True).strip()
    source = f"{{git: '{(tmp_path / 'origin').as_uri()}', commit: '{commit}', folder: books}}"
    write(
        tmp_path,
        "conf/task/books.yaml",
        f"defaults: [classification, _self_]\nname: books\ncolumns: {{text: 句子}}\nsource: {source}\n",
    )
    monkeypatch.setenv("RPGCM_CACHE", str(tmp_path / "cache"))
    arguments = ["--config-dir", str(tmp_path / "conf"), "job=assets", "experiment=finetune", "task=books"]
    monkeypatch.setattr(
        sys, "argv", ["prepare.py", *arguments, f"model.name={small_bert}", "data.keep_copies=true"]
    )
    prepare_command.main()
    assert "It would train for 21 steps" in caplog.text
    assert list((tmp_path / "cache").glob("assets/*/books/dev.csv"))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([], "name a task, as in task=fspc"),
        (["task=wyweb"], "is a suite: give it to evaluate.py"),
        (["task=fspc", "model.name=???"], "set model.name"),
        (["task=fspc", "task.metric=f1"], "head=classes needs metric=accuracy or macro_f1"),
        (["task=fspc", "task.reader=conll"], "reader=conll needs head=spans"),
        (["task=clt"], "task=clt has no public source to fetch: set data.path"),
        (["task=fspc", "data.path=gone"], "data.path=gone: no such file"),
        (
            ["task=fspc", "model.name=outputs/gone/model"],
            "model.name=outputs/gone/model: could not be loaded",
        ),
        (["task=fspc", "trainer=ddp", "trainer.devices=3"], "batch.size=4 must be a multiple"),
    ],
)
def test_a_bad_setting_says_what_to_change(tuning, overrides, message):
    with pytest.raises(UserError, match=message):
        finetune(tuning(*overrides))


@pytest.mark.slow
def test_evergreen_trains_on_acre_less_the_overlap_and_its_export_answers_alike(
    small_bert, shared_data, tmp_path
):
    acre, crisis = (
        shared_data / "acre/3_DATASET/ACRC/original_data",
        shared_data / "crisis/data/evidence_extraction_1_3.csv",
    )
    settings = [
        "experiment=evergreen",
        f"model.name={small_bert}",
        "model.channels=10",
        "batch.length=32",
        "batch.size=4",
    ]
    settings += [f"data.path={acre / 'dataset_1.json'}", f"data.test={crisis}", "data.passage=translation"]
    settings += ["data.max_train=24", "trainer.max_steps=1", "trainer.precision=32-true", "logger=csv"]
    metrics = evergreen(load_config([*settings, f"run_dir={tmp_path}"]))
    assert (metrics["n"], metrics["chance"]) == (442, 0.25) and metrics["data/overlapping_n"] > 50
    assert "23.5" in (tmp_path / "results.md").read_text()

    # Adam's first step moves a weight by its learning rate.
    before, after = (
        load_file(folder / "model.safetensors") for folder in (small_bert, tmp_path / "model/encoder")
    )
    name = "encoder.layer.0.output.dense.bias"
    assert (after[name] - before[f"bert.{name}"]).abs().max().item() == pytest.approx(1e-5, rel=0.01)
    assert metrics["optimizer/lr"] == 3e-5

    moved = (tmp_path / "model").rename(tmp_path / "elsewhere")
    scored = read_outcomes(tmp_path)["crisis"].seeds[0][:5]
    again = answer(moved, read_questions(crisis)[:5])
    shares = [
        torch.tensor([list(row.details["probabilities"].values()) for row in rows])
        for rows in (again, scored)
    ]
    assert again == scored and torch.allclose(*shares, atol=1e-3)


def test_an_exam_is_compared_with_evergreens_run_on_the_same_questions(small_bert, tmp_path):
    rows = [[q.passage, q.stem, *q.options, q.answer] for q in map(made_up, range(16))]
    header, run = ["passage", "question", *"ABCD", "answer"], tmp_path / "run"
    train = write(tmp_path, "train.csv", table([header, *rows[4:]]))
    test = write(tmp_path, "test.csv", table([header, *rows[:4]]))
    settings = ["experiment=evergreen", f"model.name={small_bert}", "model.channels=10", "batch.length=32"]
    settings += ["batch.size=4", "trainer.max_steps=1", "trainer.precision=32-true", "logger=csv"]
    evergreen(load_config([*settings, f"data.path={train}", f"data.test={test}", f"run_dir={run}"]))
    exam = ["task=exam", "llm.model=m", f"against={run}", "dry_run=true"]
    assert ask(load_config([*exam, f"data.path={test}"], "evaluate")) == {"n": 4}
    with pytest.raises(UserError, match="scored other examples of exam"):
        ask(load_config([*exam, f"data.path={train}"], "evaluate"))
