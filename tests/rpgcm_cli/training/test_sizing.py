import logging

import pytest
from torch.utils.flop_counter import FlopCounterMode

from rpgcm.pretrain.costs import training_flops
from rpgcm_cli.config import load_config
from rpgcm_cli.training.pretrain import pretrain
from rpgcm_cli.training.sizing import needed_memory
from runkit.distributed.layout import Layout
from runkit.errors import UserError


def test_a_dry_run_plans_for_gpus_that_are_not_here_and_touches_nothing(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("RPGCM_CACHE", str(tmp_path / "cache"))
    caplog.set_level(logging.INFO)
    cluster = ["trainer=zero3_offload", "trainer.devices=8", "trainer.nodes=2", "batch.micro_rows=3"]
    cluster.append("optimizer.name=adamw")
    plan = pretrain(
        load_config(["experiment=rpgcm_large", *cluster, "dry_run=true", f"run_dir={tmp_path / 'run'}"])
    )
    assert plan["parameters"] == pytest.approx(622e6, rel=0.01) and plan["steps"] == 50_000
    assert plan["tokens"] == pytest.approx(50_000 * 128 * 2040)
    assert "16 ranks x 4 micro-batches x 2 rows" in caplog.text
    assert f"each GPU       about {plan['cuda_gib']:.1f} GiB, and" in caplog.text
    assert not list(tmp_path.iterdir())
    # By the usual rule of 6 operations for each weight and token, which leaves out attention.
    by_rule = 6 * plan["parameters"] * plan["tokens"] / (16 * 0.2 * 989e12) / 3600
    assert by_rule < plan["cuda_hours"] < 1.4 * by_rule
    assert f"or {16 * plan['cuda_hours']:.1f} GPU-hours, at 20% of an H100's 989 TFLOPS" in caplog.text


def test_a_dry_run_counts_the_passes_over_a_prepared_corpus(small_overrides, run, caplog):
    caplog.set_level(logging.INFO)
    plan = pretrain(load_config([*small_overrides, "trainer.max_steps=1000", "dry_run=true"]))
    size = sum(len(run.corpus.stream("train", name)) for name in run.corpus.categories)
    assert f"{size:,} characters, read {1000 * 4 * 56 / size:.1f} times" in caplog.text
    assert "cuda_gib" not in plan and plan["cpu_hours"] > 0


def test_sharding_offload_and_activation_checkpointing_each_save_memory():
    def needed(strategy, *overrides, offload=False):
        config = load_config(["experiment=rpgcm_large", "optimizer.name=adamw", *overrides])
        return needed_memory(config, Layout(strategy, "cuda", "bf16-mixed", 8, 1, offload), None).device

    assert needed("ddp") > max(needed("zero2"), needed("zero3")) > needed("zero3", offload=True)
    assert needed("ddp") - needed("ddp", "optimizer.name=muon") == pytest.approx(4 * 604e6, rel=0.01)
    assert needed("ddp") > needed("fsdp2") > 2 * needed("fsdp2", "trainer.activation_checkpointing=true")


@pytest.mark.parametrize(
    ("rows", "limit", "ranks", "micro", "accumulation"),
    [(64, 4, 1, 4, 16), (64, 4, 32, 2, 1), (24, 5, 2, 4, 3), (14, 4, 2, 1, 7), (8, "null", 2, 4, 1)],
)
def test_accumulation_follows_from_the_ranks(rows, limit, ranks, micro, accumulation):
    batch = load_config(["experiment=rpgcm_base", f"batch.rows={rows}", f"batch.micro_rows={limit}"]).batch
    assert (batch.on(ranks).rows_at_once, batch.accumulation(ranks)) == (micro, accumulation)


def test_a_step_that_the_ranks_cannot_share_is_refused(small_overrides):
    with pytest.raises(UserError, match=r"batch\.rows=4 must be a multiple of the number of ranks, 3"):
        pretrain(load_config([*small_overrides, "trainer=ddp", "trainer.devices=3"]))


def test_the_flops_behind_mfu_are_close_to_pytorchs_count(assemble):
    wide = ["model.hidden_size=256", "model.intermediate_size=1024", "model.num_hidden_layers=6"]
    run = assemble(
        *wide, "batch.length=256", "ablation=pieces_only", "masking.piece=0", "model.pool_pieces=true"
    )
    batch = run.data.train[0]
    with FlopCounterMode(display=False) as counter:
        run.module.training_step(batch, 0).backward()
    assert (
        0.85
        < training_flops(run.model.config, run.module.objective.classes, batch) / counter.get_total_flops()
        <= 1
    )


@pytest.mark.parametrize("override", ["model.position_unit=piece", "masking.collapse=false"])
def test_what_pooling_cannot_do_is_refused(override):
    with pytest.raises(UserError, match=f"{override} needs model.pool_pieces=false"):
        load_config(["experiment=rpgcm_base", override])
    assert load_config(["experiment=rpgcm_paper", "ablation=pooled"]).model.pool_pieces


@pytest.mark.parametrize("override", ["masking.piece=0.2", "model.piece_start=random"])
def test_what_needs_pieces_as_tokens_says_so(override):
    with pytest.raises(UserError, match=r"set model\.pool_pieces=true or false"):
        load_config(["experiment=rpgcm_base", override])
    assert not load_config(["experiment=rpgcm_base", override, "model.pool_pieces=true"]).model.freeze_resnet
