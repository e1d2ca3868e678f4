import json
import shutil
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest
import torch
from held_weights import train_and_weigh
from saved_as import lines, write
from transformers import AutoModelForCausalLM, AutoTokenizer, Qwen2Config

from hrtune.files import read_files
from hrtune.weights import Pretrained
from rpgcm_cli.commands import prepare as prepare_command
from rpgcm_cli.config import load_config
from rpgcm_cli.config_folders import CONF
from rpgcm_cli.training.chat_data import load_data
from rpgcm_cli.training.hrtune import hrtune
from runkit.distributed.launch import launch
from runkit.distributed.layout import Layout
from runkit.errors import UserError
from runkit.history import read_history
from runkit.runs.run_folder import saved_checkpoints
from runkit.train.checkpoints import Checkpoint

STEPS = "trainer.max_steps=6"
# name: the run of one process that it must equal, and its strategy on two ranks
RANKED = {"zero3": ("full", "zero3"), "fsdp2": ("tied", "fsdp2"), "tied-zero3": ("tied", "zero3_offload"),
          "lora-zero3": ("lora", "zero3"), "zero2": ("full", "zero2")}  # fmt: skip


@pytest.fixture(scope="module")
def alone(chatting, small_qwen, tmp_path_factory):
    """The folder of a run of each kind in one process, and the function that made their configs."""
    root = tmp_path_factory.mktemp("hrtune")
    tied = [f"model.name={small_qwen(tie_word_embeddings=True)}", "trainer.activation_checkpointing=true"]
    kinds = {
        "full": [STEPS],
        "tied": [*tied, "trainer.max_steps=2"],
        "lora": ["lora.rank=2", "trainer.max_steps=2"],
    }

    def config(name, kind, *overrides):
        return load_config(chatting(*kinds[kind], *overrides, f"run_dir={root / name}"))

    for kind in kinds:
        hrtune(config(kind, kind))
    return root, config


@pytest.fixture(scope="module")
def runs(alone, chatting):
    root, config = alone
    # Two ZeRO-3 ranks are killed outright once they have saved, and the launch below resumes them.
    killed = chatting(
        STEPS, "trainer=zero3", "trainer.devices=2", "batch.tokens=200", f"run_dir={root / 'killed'}"
    )
    process = psutil.Popen([sys.executable, "train.py", *killed], cwd=CONF.parent, stdout=subprocess.DEVNULL)
    while not saved_checkpoints(root / "killed") and process.poll() is None:
        time.sleep(0.01)
    doomed = [process, *process.children(recursive=True)]
    for each in doomed:
        each.kill()
    psutil.wait_procs(doomed)
    assert not (root / "killed/model").exists()

    configs = [config(n, kind, f"trainer={s}", "batch.tokens=200") for n, (kind, s) in RANKED.items()]
    configs.append(config("killed", "full", "trainer=zero3", "batch.tokens=200"))
    configs.append(
        config("half", "lora", "trainer=zero3", "trainer.precision=bf16-mixed", "trainer.max_steps=1")
    )
    held = launch(partial(list, map(train_and_weigh, configs)), Layout("ddp", devices=2))
    return root, dict(zip([*RANKED, "killed", "half"], held, strict=True))


def weights(folder):
    return dict(AutoModelForCausalLM.from_pretrained(folder).named_parameters())


@pytest.mark.slow
@pytest.mark.parametrize("name", RANKED)
def test_two_ranks_have_the_losses_and_the_export_of_one_process(runs, name):
    single, shared = runs[0] / RANKED[name][0], runs[0] / name
    history = read_history(shared)
    for step, row in read_history(single).items():
        compared = {k: v for k, v in row.items() if k.startswith(("train/loss", "val/", "optimizer/"))}
        assert {key: history[step][key] for key in compared} == pytest.approx(compared, rel=1e-4)
    # Adam takes a whole step on rounding noise, as in a key's bias, whose true gradient is nearly zero.
    ours, theirs = (
        torch.cat([w.flatten() for w in weights(run / "model").values()]) for run in (single, shared)
    )
    assert ((ours - theirs).abs() > 1e-4).sum() < 50


@pytest.mark.slow
@pytest.mark.parametrize("name", ["zero3", "fsdp2", "tied-zero3"])
def test_each_rank_holds_half_of_the_weights_and_loads_no_more_than_one_whole(runs, name):
    sizes = [weight.numel() for weight in weights(runs[0] / name / "model").values()]
    assert runs[1][name][0] == [(sum(sizes) / 2, max(sizes) if "zero3" in name else 0)] * 2


@pytest.mark.slow
def test_zero3_in_bf16_really_casts_the_weights_that_it_loads(runs):
    half, whole = (read_history(runs[0] / name)[1]["train/loss"] for name in ("half", "lora"))
    assert runs[1]["half"][1] == {torch.bfloat16} and half != whole == pytest.approx(half, rel=0.01)


@pytest.mark.slow
def test_killed_ranks_end_with_an_unbroken_runs_bytes(runs):
    unbroken, killed = (
        [f.read_bytes() for f in sorted(runs[0].glob(f"{n}/model/*.safetensors"))]
        for n in ("zero3", "killed")
    )
    assert len(unbroken) > 1 and unbroken == killed


@pytest.mark.parametrize("kind", ["full", "tied", "lora"])
def test_plain_transformers_gets_the_runs_first_and_last_loss_from_its_start_and_its_export(
    alone, chatting, small_qwen, kind
):
    start = small_qwen(tie_word_embeddings=True) if kind == "tied" else small_qwen()
    heldout = load_data(load_config(chatting()), Pretrained(str(start))).heldout
    first, *_, last = read_history(alone[0] / kind).values()
    for folder, logged in ((start, first), (alone[0] / kind / "model", last)):
        model, total = AutoModelForCausalLM.from_pretrained(folder), 0
        for example in heldout:
            ids = torch.tensor(example.ids).long()[None]
            labels = ids.masked_fill(~torch.tensor(example.targets), -100)
            total += model(ids, labels=labels).loss.item() * example.targets.sum()
        assert total / logged["val/tokens"] == pytest.approx(logged["val/loss"], rel=1e-5)
    assert last["val/loss"] < first["val/loss"] - 0.01
    end = AutoTokenizer.from_pretrained(folder).convert_tokens_to_ids("<|im_end|>")
    assert model.generation_config.eos_token_id == [end, 0]


@pytest.mark.slow
def test_lora_saves_only_its_adapters_and_resumes_from_them(runs, chatting, small_qwen, tmp_path):
    (saved,) = saved_checkpoints(runs[0] / "lora")
    assert sum(file.stat().st_size for file in saved.iterdir()) < 50_000
    before, after = weights(small_qwen()), weights(runs[0] / "lora/model")
    changed = {name.split(".")[-2] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {f"{part}_proj" for part in ("q", "k", "v", "o", "gate", "up", "down")}

    shutil.copytree(runs[0] / "lora-zero3", tmp_path / "run")
    metrics = hrtune(
        load_config(chatting("lora.rank=2", "trainer.max_steps=2", f"run_dir={tmp_path / 'run'}"))
    )
    assert metrics["val/loss"] == pytest.approx(read_history(runs[0] / "lora")[2]["val/loss"], rel=1e-4)
    assert Checkpoint(saved).progress["step"] == metrics["step"]
    with pytest.raises(UserError, match=r"lora\.rank was 2"):
        hrtune(load_config(chatting(f"run_dir={tmp_path / 'run'}")))


def test_the_7b_model_builds_without_weights_and_its_dry_run_fits_the_papers_four_gpus(tmp_path):
    sizes = {
        "hidden_size": 3584,
        "num_hidden_layers": 28,
        "num_attention_heads": 28,
        "num_key_value_heads": 4,
    }
    Qwen2Config(vocab_size=152_064, intermediate_size=18_944, **sizes).save_pretrained(tmp_path)
    settings = ["experiment=hrtune_a2", f"model.name={tmp_path}", "dry_run=true", "trainer.accelerator=cuda"]
    plan = hrtune(load_config([*settings, "trainer.devices=4"]))
    assert plan["parameters"] == 7_615_616_512 and 16 * plan["parameters"] / 4 / 2**30 < plan["cuda_gib"] < 80
    lora = hrtune(
        load_config([*settings, "trainer=single", "lora.rank=16", "trainer.activation_checkpointing=true"])
    )
    assert lora["trained_parameters"] == 40_370_176 and 14 < lora["cuda_gib"] < 24


@pytest.mark.parametrize(
    ("name", "count", "cited"), [("a1", 56, 0), ("a2", 28, 28), ("a3", 28, 0), ("a4", 84, 28)]
)
def test_each_variant_writes_its_instructions(tmp_path, monkeypatch, name, count, cited):
    arguments = [f"experiment=hrtune_{name}", "data.path=tiny", f"run_dir={tmp_path}"]
    monkeypatch.setattr(sys, "argv", ["prepare.py", "job=instructions", *arguments])
    prepare_command.main()
    records = json.loads((tmp_path / "instructions.json").read_bytes())
    assert (len(records), sum("（史料" in record["output"] for record in records)) == (count, cited)
    assert len(read_files([tmp_path / "instructions.json"])[1]) == count
    config = load_config(arguments)
    assert (config.trainer.strategy, config.trainer.max_steps, config.batch.size) == ("zero3", 600, 16)


def test_a_long_example_is_counted_or_refused(chatting, small_qwen, tmp_path, caplog):
    path = write(
        tmp_path, "a.jsonl", lines({"instruction": f"问{n}", "output": "答" * n} for n in (1, 2, 99))
    )
    settings, source = chatting(f"data.path={path}", "batch.length=64"), Pretrained(str(small_qwen()))
    assert load_data(load_config(settings), source).counts["data/too_long_n"] == 1 and "line 3" in caplog.text
    with pytest.raises(
        UserError, match=r"a.jsonl, line 3: one of 1 example\(s\) longer than batch.length=64"
    ):
        load_data(load_config([*settings, "data.too_long=error"]), source)


def test_what_cannot_be_tuned_is_refused_before_it_starts(chatting, small_bert, small_qwen, tmp_path):
    broken = shutil.copytree(small_qwen(), tmp_path / "broken")
    max(broken.glob("*.safetensors")).unlink()
    for override, message in [
        (f"model.name={small_bert}", "a bert model, not one of qwen2"),
        (f"model.name={broken}", "needs whole safetensors files"),
        ("data.path=null", "HRBench itself is not published"),
        ("data.test_year=2000", "no row of a chain is left"),
    ]:
        with pytest.raises(UserError, match=message):
            hrtune(load_config(chatting(override, f"run_dir={tmp_path / 'run'}")))
    assert not (tmp_path / "run").exists()
