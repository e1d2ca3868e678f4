import json
import os
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from rpgcm.hanzi.loans import TEXTBOOK_PATH
from rpgcm.pretrain.costs import TYPICAL_SIZES, count_parameters
from runkit.errors import UserError
from runkit.history import read_history
from workbench import cli, sizing
from workbench.assembly import model_config
from workbench.cli import CONF, load_config
from workbench.preparation import corpus_spec
from workbench.pretrain import pretrain

ROOT = CONF.parent


def python(*arguments, **env):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, cwd=ROOT, env=os.environ | env, capture_output=True, text=True)


def test_anyones_texts_become_a_model_that_loads_offline_in_a_new_process(texts, tmp_path):
    run_dir = tmp_path / "训练 (1)"
    result = python(
        "train.py",
        "experiment=rpgcm_tiny",
        f"data.path={texts}",
        "trainer.max_steps=20",
        f"run_dir={run_dir}",
    )
    assert result.returncode == 0, result.stderr
    assert "不亦[MASK]乎" in result.stdout
    metrics = json.loads((run_dir / "metrics.json").read_text())
    assert metrics["step"] == 20
    assert {"train/mlm_loss", "train/loan_loss", "train/cross_loss", "val/han_loss"} <= set(metrics)
    assert {"config.yaml", "checkpoints", "model", "wandb"} <= {path.name for path in run_dir.iterdir()}
    assert Image.open(run_dir / "sentence.png").width > 1000

    moved = (run_dir / "model").rename(tmp_path / "elsewhere")
    script = f"""
import rpgcm, transformers as t
batch = t.AutoTokenizer.from_pretrained({str(moved)!r})("學而時習之", return_tensors="pt")
for name in ("", "ForMaskedLM", "ForSequenceClassification", "ForTokenClassification"):
    assert getattr(t, "AutoModel" + name).from_pretrained({str(moved)!r})(**batch)[0].isfinite().all()
print(len(rpgcm.fill_mask({str(moved)!r}, "不亦[MASK]乎")[0]))
"""
    empty = str(tmp_path / "nothing")
    result = python("-c", script, HF_HUB_OFFLINE="1", HF_HOME=empty, RPGCM_CACHE=empty)
    assert (result.returncode, result.stdout) == (0, "5\n"), result.stderr
    assert not (tmp_path / "nothing" / "assets").exists()


def test_all_three_losses_fall_and_are_logged_apart(small_overrides, tmp_path):
    overrides = [
        "trainer.max_steps=150",
        "trainer.log_every=50",
        "loans.per_row=2",
        "batch.workers=1",
        "optimizer.lr=5e-3",
    ]
    pretrain(load_config([*small_overrides, *overrides, f"run_dir={tmp_path}"]))
    history = read_history(tmp_path)
    for name in ("mlm", "loan", "cross"):
        assert history[150][f"train/{name}_loss"] < history[50][f"train/{name}_loss"] - 0.05


def test_a_resume_with_another_model_or_other_data_names_the_keys(small_overrides, texts, tmp_path):
    copy, run_dir = shutil.copytree(texts, tmp_path / "texts"), tmp_path / "run"
    loans = tmp_path / "loans.tsv"
    loans.write_bytes(TEXTBOOK_PATH.read_bytes())

    def start(*overrides):
        settings = [
            "trainer.max_steps=1",
            "showcase.picture=null",
            f"loans.source={loans}",
            f"run_dir={run_dir}",
        ]
        return pretrain(load_config([*small_overrides, *settings, *overrides]))

    start()
    record = (run_dir / "config.yaml").read_bytes()
    assert start("trainer.max_steps=0", f"data.path={copy}")["step"] == 1  # the same texts elsewhere
    assert (run_dir / "config.yaml").read_bytes() == record
    with pytest.raises(UserError, match=r"batch\.rows was 4, model\.fusion was dynamic"):
        start("ablation=sum", "batch.rows=8")
    min(copy.iterdir()).rename(copy / "龜.txt")  # the same texts in another order
    with pytest.raises(UserError, match=f"data.contents was .*, data.path was {texts}"):
        start(f"data.path={copy}")
    loans.write_bytes(b"".join(TEXTBOOK_PATH.read_bytes().splitlines(keepends=True)[:-1]))
    with pytest.raises(UserError, match=r"loans\.contents was"):
        start()


def test_the_papers_settings_train(small_overrides, tmp_path):
    overrides = [o for o in small_overrides if not o.startswith("experiment")]
    overrides += ["model.backbone=null", "data.segmenter=jieba", "loans.source=textbook", "batch.workers=0"]
    config = load_config(["experiment=rpgcm_paper", *overrides, "trainer.max_steps=2", f"run_dir={tmp_path}"])
    metrics = pretrain(config)
    assert metrics["step"] == 2 and 5 < metrics["tasks/piece_loss"] < 10


def test_one_short_text_is_enough(small_overrides, tmp_path):
    (tmp_path / "one.txt").write_text("學", encoding="utf-8")
    overrides = [f"data.path={tmp_path / 'one.txt'}", "trainer.max_steps=2", f"run_dir={tmp_path / 'run'}"]
    metrics = pretrain(load_config([*small_overrides, *overrides]))
    assert metrics["step"] == 2 and "val/han_loss" not in metrics


@pytest.mark.parametrize(
    ("name", "millions"),
    [("rpgcm_tiny", 9.3), ("rpgcm_base", 108), ("rpgcm_paper", 108), ("rpgcm_large", 635)],
)
def test_each_experiment_builds(name, millions):
    config = load_config([f"experiment={name}"])
    assert count_parameters(model_config(config, TYPICAL_SIZES)) / 1e6 == pytest.approx(millions, rel=0.05)
    assert corpus_spec(config).segmenter == ("jieba" if name == "rpgcm_tiny" else "ltp")


def test_a_run_that_cannot_fit_stops_before_it_fetches_anything(tmp_path, monkeypatch):
    monkeypatch.setenv("RPGCM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sizing, "available_bytes", lambda accelerator: 16 * 2**30)
    with pytest.raises(
        UserError, match=r"needs about \d+ GiB .* 16 GiB free. Try trainer.activation_checkpointing"
    ):
        pretrain(load_config(["experiment=rpgcm_large", f"run_dir={tmp_path / 'run'}"]))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([], "name an experiment"),
        (["experiment=rpgcm_huge"], "rpgcm_huge"),
        (["experiment=rpgcm_tiny", "trainer.max_step=3"], "trainer.max_step"),
        (["experiment=rpgcm_tiny", "+trainer.max_step=3"], "trainer.max_step=3: no such key"),
        (["experiment=rpgcm_tiny", "trainer.max_steps=many"], "trainer.max_steps=many"),
        (["experiment=rpgcm_tiny", "model.fusion=product"], "'dynamic', 'sum' or 'concat'"),
        (["experiment=rpgcm_tiny", "trainer.devices=2"], "several devices need trainer=ddp"),
        (["experiment=rpgcm_tiny", "batch.length=4096"], "max_position_embeddings"),
        (["experiment=rpgcm_tiny", "logger=null"], "csv, wandb"),
        (["experiment=rpgcm_tiny", "seed"], "seed"),
    ],
)
def test_a_bad_config_is_one_line_and_never_imports_torch(overrides, message):
    script = "import sys, train\ntry: train.train()\nfinally: print('torch' in sys.modules)"
    result = python("-c", script, *overrides)
    assert (result.returncode, result.stdout) == (1, "False\n")
    assert result.stderr.startswith("error: ") and result.stderr.count("\n") == 1 and message in result.stderr


@pytest.mark.parametrize(
    ("name", "content", "key", "message"),
    [
        ("gone", None, "data.path", "gone"),
        ("empty.txt", b"", "data.path", "empty.txt"),
        ("gbk.txt", "子曰".encode("gbk"), "data.path", "gbk.txt, line 1: not UTF-8"),
        (
            "broken.jsonl",
            '{"text": "子曰"}\n{"text": '.encode(),
            "data.path",
            "broken.jsonl, line 2: broken JSON",
        ),
        ("gone.ttf", None, "glyphs.kaiti", "gone.ttf: no such font"),
        ("text.ttf", b"text", "glyphs.latin", "text.ttf: not a usable font"),
        ("gone.safetensors", None, "model.resnet", "gone.safetensors: could not be loaded"),
        ("gone.tsv", None, "loans.source", "gone.tsv: no such file"),
    ],
)
def test_bad_input_is_one_line_and_leaves_no_half_written_cache(
    small_overrides, test_cache, tmp_path, monkeypatch, name, content, key, message
):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    monkeypatch.setattr(
        sys, "argv", ["train.py", *small_overrides, f"{key}={tmp_path / name}", f"run_dir={tmp_path / 'run'}"]
    )
    with pytest.raises(SystemExit) as stopped:
        cli.train()
    assert message in stopped.value.code and "\n" not in stopped.value.code
    assert not list(test_cache.glob("*/.*.partial"))


def test_prepare_makes_what_training_will_find(small_overrides, run, monkeypatch, caplog):
    for job in ("assets", "corpus", "tokenizer"):
        monkeypatch.setattr(sys, "argv", ["prepare.py", f"job={job}", *small_overrides])
        cli.prepare()
    assert str(run.corpus.folder) in caplog.text
    assert "Learning stroke pieces" not in caplog.text
