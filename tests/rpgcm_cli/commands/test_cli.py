import shutil
import subprocess
import sys
from unittest import mock

import pytest

from rpgcm.hanzi.loans import TEXTBOOK_PATH
from rpgcm.pretrain.costs import TYPICAL_SIZES, count_parameters
from rpgcm_cli.commands import prepare as prepare_command
from rpgcm_cli.commands import train as train_command
from rpgcm_cli.config import load_config
from rpgcm_cli.config_folders import CONF
from rpgcm_cli.training import sizing
from rpgcm_cli.training.plan import corpus_spec, model_config
from rpgcm_cli.training.pretrain import pretrain
from runkit.errors import UserError
from runkit.history import read_history
from runkit.runs.run_folder import is_finished

QUICK = ["showcase.picture=null", "showcase.masks=[]", "validation.baselines=false"]


def test_all_three_losses_fall_and_are_logged_apart(small_overrides, tmp_path):
    overrides = [
        "trainer.max_steps=150",
        "trainer.log_every=50",
        "loans.per_row=0.5",
        "batch.workers=1",
        "optimizer.lr=5e-3",
        # The head starts at the characters' frequencies. So short a run needs these to get beyond them.
        "model.position_encoding=rotary",
        "model.pre_norm=true",
        "model.initializer_range=0.1",
        "masking.rate=0.3",
        "batch.rows=12",
        *QUICK,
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
            *QUICK,
            f"loans.source={loans}",
            f"run_dir={run_dir}",
        ]
        return pretrain(load_config([*small_overrides, *settings, *overrides]))

    start()
    record = (run_dir / "config.yaml").read_bytes()
    assert start("trainer.max_steps=0", f"data.path={copy}")["step"] == 1  # the same texts elsewhere
    assert (run_dir / "config.yaml").read_bytes() == record
    with pytest.raises(UserError, match=r"batch\.rows was 4, model\.fusion was dynamic"):
        start("model.fusion=sum", "batch.rows=8")
    with pytest.raises(UserError, match=r"optimizer\.name was adamw"):
        start("optimizer.name=muon")
    min(copy.iterdir()).rename(copy / "龜.txt")  # the same texts in another order
    with pytest.raises(UserError, match=f"data.contents was .*, data.path was {texts}"):
        start(f"data.path={copy}")
    loans.write_bytes(b"".join(TEXTBOOK_PATH.read_bytes().splitlines(keepends=True)[:-1]))
    with pytest.raises(UserError, match=r"loans\.contents was"):
        start()


@pytest.mark.slow
def test_a_runs_folder_tells_only_of_steps_that_were_taken(small_overrides, tmp_path, monkeypatch):
    def start(*overrides):
        settings = [*QUICK, "model.glyph=false", "trainer.max_steps=2", f"run_dir={tmp_path}"]
        return pretrain(load_config([*small_overrides, *settings, *overrides]))

    start()
    for change, message in [
        ("optimizer.lr=0.1", "lr was 0.0015"),
        ("loss.loan=0.5", "loan was 0.02"),
        ("trainer.max_steps=1", "max_steps was 2"),
    ]:
        with pytest.raises(UserError, match=message):
            start(change)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr("rpgcm_cli.training.lifecycle.fit", mock.Mock(side_effect=MemoryError))
        start("trainer.max_steps=4", "optimizer.lr=0.1")
    assert is_finished(tmp_path) and start("trainer.max_steps=0")["step"] == 2
    assert "max_steps: 2" in (tmp_path / "model/README.md").read_text()


def test_the_papers_settings_train(small_overrides, tmp_path):
    overrides = [o for o in small_overrides if not o.startswith("experiment")]
    overrides += ["model.backbone=null", "data.segmenter=jieba", "loans.source=textbook", "batch.workers=0"]
    config = load_config(["experiment=rpgcm_paper", *overrides, "trainer.max_steps=2", f"run_dir={tmp_path}"])
    metrics = pretrain(config)
    assert metrics["step"] == 2 and 5 < metrics["tasks/piece_loss"] < 10


@pytest.mark.slow
def test_one_short_text_is_enough(small_overrides, tmp_path):
    (tmp_path / "one.txt").write_text("學", encoding="utf-8")
    overrides = [f"data.path={tmp_path / 'one.txt'}", "trainer.max_steps=2", f"run_dir={tmp_path / 'run'}"]
    metrics = pretrain(load_config([*small_overrides, *overrides]))
    assert metrics["step"] == 2 and "val/han_loss" not in metrics


@pytest.mark.parametrize(
    ("name", "millions"),
    [("rpgcm_tiny", 3.6), ("rpgcm_base", 100), ("rpgcm_paper", 108), ("rpgcm_large", 622)],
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


TINY, TUNE = "train experiment=rpgcm_tiny", "train experiment=finetune task=fspc model.name=bert"
BAD = {
    "train": "name an experiment",
    "train experiment=rpgcm_huge": "rpgcm_huge",
    f"{TINY} trainer.max_step=3": "trainer.max_step",
    f"{TINY} +trainer.max_step=3": "trainer.max_step=3: no such key",
    f"{TINY} trainer.max_steps=many": "trainer.max_steps=many",
    f"{TINY} model.fusion=product": "'dynamic', 'sum' or 'concat'",
    f"{TINY} trainer.devices=2": "several devices need trainer=ddp",
    f"{TINY} batch.length=4096": "max_position_embeddings",
    f"{TINY} logger=null": "csv, wandb",
    f"{TINY} seed": "seed",
    f"{TINY} data.segmenter=thulac": "data.segmenter=thulac: Input should be 'ltp' or 'jieba'",
    f"{TINY} data.path=gone": "gone: no such file",
    f"{TINY} model.num_attention_heads=5": "multiple of num_attention_heads",
    f"{TINY} trainer=ddp trainer.devices=3": "batch.rows=8 must be a multiple",
    f"{TINY} trainer=zero3": "muon needs whole matrices, which ZeRO does not keep: set trainer=fsdp2",
    f"{TINY} trainer=zero3 optimizer.name=adamw": "deepspeed is not installed",
    f"{TUNE} data.test=gone.csv": "data.test=gone.csv: no such file",
    f"{TUNE} trainer=ddp trainer.devices=3": "batch.size=32 must be a multiple",
    "train experiment=hrtune_tiny lora.rank=8": "peft is not installed",
    "train experiment=evergreen model.name=./gone": "./gone: no such model folder",
    "prepare job=corpus data.heldout=2": "data.heldout=2",
    "prepare job=hrbench data.path=gone llm.model=m": "data.path=gone: no such file",
    "evaluate experiment=rpgcm_tiny": "rpgcm-train runs the others",
    "evaluate experiment=evergreen": "rpgcm-train runs the others",
    "evaluate task=crisis model.name=outputs/gone/model": "outputs/gone/model: no such model folder",
    "evaluate task=crisis solver=virtual_paper llm.model=m": "faiss is not installed",
}
_TRY_EACH = """
import sys
from pkgutil import resolve_name

sys.modules.update(dict.fromkeys(["torch", "deepspeed", "peft", "faiss"]))  # importing one now fails
for line in sys.argv[1:]:
    sys.argv = line.split()
    try:
        resolve_name(f"rpgcm_cli.commands.{sys.argv[0]}:main")()
    except BaseException as error:
        print(repr(error.code if isinstance(error, SystemExit) else error))
"""


def test_a_bad_config_is_one_line_and_never_imports_torch():
    result = subprocess.run(
        [sys.executable, "-c", _TRY_EACH, *BAD], cwd=CONF.parent, capture_output=True, text=True
    )
    assert not result.stderr
    for (command, message), line in zip(BAD.items(), result.stdout.splitlines(), strict=True):
        assert line[1:].startswith("error: ") and "\\n" not in line and message in line, command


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
        train_command.main()
    assert message in stopped.value.code and "\n" not in stopped.value.code
    assert not list(test_cache.glob("*/.*.partial"))


def test_prepare_makes_what_training_will_find(small_overrides, run, monkeypatch, caplog):
    for job in ("assets", "corpus", "tokenizer"):
        monkeypatch.setattr(sys, "argv", ["prepare.py", f"job={job}", *small_overrides])
        prepare_command.main()
    assert str(run.corpus.folder) in caplog.text
    assert "Learning stroke pieces" not in caplog.text
