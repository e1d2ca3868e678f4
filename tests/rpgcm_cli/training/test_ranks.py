"""Real ranks under every strategy, held to what one process does.

Starting ranks costs more than these runs do, so each start makes many runs, and the tests read their folders.
"""

import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from rpgcm.model import RpgcmForMaskedLM
from rpgcm_cli.config import load_config
from rpgcm_cli.training.pretrain import pretrain
from runkit.distributed.launch import launch
from runkit.distributed.layout import Layout
from runkit.distributed.shards import Shard
from runkit.errors import UserError
from runkit.history import read_history
from runkit.runs.run_folder import saved_checkpoints
from runkit.train.checkpoints import Checkpoint

# Rows so short, and targets so rare, that many a rank's batch has none.
SETTINGS = [
    "batch.length=16",
    "batch.micro_rows=1",
    "masking.rate=0.1",
    "loans.per_row=0.25",
    "validation.rows=3",
    "validation.baselines=false",
    "showcase.picture=null",
    "showcase.masks=['子[MASK]']",
    "optimizer.lr=1e-3",
    "trainer.max_steps=4",
    "trainer.log_every=1",
    "trainer.validate_every=2",
    "trainer.checkpoint_every=2",
]
RESUMED = ["ddp", "fsdp2", "zero2", "zero3"]
TRAINED_RESNET = ["model.freeze_resnet=false", "trainer.activation_checkpointing=true", "trainer.max_steps=2"]
PIECES = ["model.pool_pieces=true", "masking.piece=0.2", *TRAINED_RESNET]
WITH_TRAINED_RESNET = ["fsdp2", "zero3_offload"]
MUON = ["optimizer.name=muon", "optimizer.muon_lr=2e-3", "loss.sampled_classes=128"]
COMPARED = ("train/mlm", "train/loan", "train/cross", "tasks/", "optimizer/", "val/")


@dataclass
class Folder:
    """Of runs, each under its name."""

    root: Path
    overrides: list

    def config(self, name, *overrides):
        return load_config([*self.overrides, *SETTINGS, *overrides, f"run_dir={self.root / name}"])

    def halfway(self, source, name, strategy, *overrides):
        """A copy of a run as it was at step 2."""
        later = shutil.ignore_patterns("step-*4", "model", "*.csv")
        shutil.copytree(self.root / source, self.root / name, ignore=later)
        return self.config(name, f"trainer={strategy}", *overrides)


def on(ranks, configs):
    launch(partial(list, map(pretrain, configs)), Layout("ddp", devices=ranks))


@pytest.fixture(scope="module")
def native(small_overrides, tmp_path_factory):
    """With Muon: one process, and two ranks under PyTorch's own strategies."""
    folder = Folder(tmp_path_factory.mktemp("ranks"), small_overrides)
    pretrain(folder.config("muon", *MUON))
    both = [folder.config(f"{s}-muon", f"trainer={s}", *MUON) for s in ("ddp", "fsdp2")]
    on(2, [*both, folder.halfway("muon", "muon-to-fsdp2", "fsdp2", *MUON)])
    return folder


@pytest.fixture(scope="module")
def runs(native):
    config, halfway = native.config, native.halfway
    pretrain(config("single"))
    pretrain(config("single-resnet", *PIECES))
    on(
        2,
        [config(f"{s}-2", f"trainer={s}") for s in RESUMED]
        + [config(f"{s}-resnet", f"trainer={s}", *PIECES) for s in WITH_TRAINED_RESNET],
    )
    on(
        1,
        [config(f"{s}-1", f"trainer={s}") for s in RESUMED]
        + [halfway(f"{s}-2", f"{s}-2to1", s) for s in RESUMED],
    )
    on(
        2,
        [halfway(f"{s}-1", f"{s}-1to2", s) for s in RESUMED]
        + [halfway("zero3-2", "zero3-to-fsdp2", "fsdp2")],
    )
    return native.root


def assert_same_training(run, reference, first_step=0):
    found, expected = read_history(run), read_history(reference)
    assert list(found) == [step for step in expected if step >= first_step]
    names = set()
    for step in list(found)[bool(first_step) :]:
        compared = {name: value for name, value in expected[step].items() if name.startswith(COMPARED)}
        assert {name: found[step][name] for name in compared} == pytest.approx(compared, abs=1e-4), step
        names |= set(compared)
    assert {"train/mlm_loss", "train/loan_loss", "optimizer/gradient_norm", "val/han_n"} <= names
    weights = (load_file(folder / "model" / "model.safetensors") for folder in (run, reference))
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)


def test_these_settings_leave_a_rank_without_a_loan_and_without_a_mask(assemble):
    batches = assemble(*SETTINGS).data.train
    ranks = [[batches[4 * step + rank + turn] for turn in (0, 2)] for step in range(4) for rank in (0, 1)]

    def targets(*tasks):
        return [sum(len(batch.labels[task]) for batch in rank for task in tasks) for rank in ranks]

    for counts in (targets("loan"), targets("character", "piece")):
        assert 0 in counts and any(counts)
    assert len(assemble(*SETTINGS).data.validation) % 2  # so that one rank validates a filler batch


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["ddp", "fsdp2"])
def test_two_ranks_train_with_muon_as_one_process_does_and_it_resumes_their_run(native, strategy):
    assert_same_training(native.root / f"{strategy}-muon", native.root / "muon")
    pretrain(native.halfway(f"{strategy}-muon", f"{strategy}-to-single", "single", *MUON))
    assert_same_training(native.root / f"{strategy}-to-single", native.root / "muon", first_step=2)


@pytest.mark.slow
def test_two_sharded_ranks_resume_muon_from_one_process(native):
    assert_same_training(native.root / "muon-to-fsdp2", native.root / "muon", first_step=2)
    checkpoint = Checkpoint(saved_checkpoints(native.root / "muon")[-1])
    name, moment = "objective.model.network.rpgcm.layers.0.up.weight", torch.zeros(64, 32)
    checkpoint.fill({f"exp_avg/{name}": Shard.of(moment)})
    assert moment.any()
    with pytest.raises(UserError, match="has no exp_avg_sq"):  # which AdamW would have kept
        checkpoint.fill({f"exp_avg_sq/{name}": Shard.of(moment)})


@pytest.mark.slow
@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("strategy", RESUMED)
def test_every_strategy_trains_validates_and_exports_as_one_process_does(runs, strategy, ranks):
    assert_same_training(runs / f"{strategy}-{ranks}", runs / "single")
    assert RpgcmForMaskedLM.from_pretrained(runs / f"{strategy}-{ranks}" / "model").dtype == torch.float32


@pytest.mark.slow
@pytest.mark.parametrize("strategy", WITH_TRAINED_RESNET)
def test_sharding_goes_with_pieces_offload_activation_checkpointing_and_a_trained_resnet(runs, strategy):
    assert_same_training(runs / f"{strategy}-resnet", runs / "single-resnet")


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [*(f"{strategy}-{change}" for strategy in RESUMED for change in ("2to1", "1to2")), "zero3-to-fsdp2"],
)
def test_a_run_resumes_on_other_ranks_with_its_optimizer_and_its_place_in_the_data(runs, name):
    assert_same_training(runs / name, runs / "single", first_step=2)
    checkpoints = [Checkpoint(saved_checkpoints(runs / run)[-1]) for run in (name, "single")]
    moments = [
        {
            f"{m}/objective.model.network.rpgcm.layers.0.up.weight": torch.empty(64, 32)
            for m in ("exp_avg", "exp_avg_sq")
        }
        for _ in checkpoints
    ]
    for checkpoint, tensors in zip(checkpoints, moments, strict=True):
        checkpoint.fill({key: Shard.of(tensor) for key, tensor in tensors.items()})
        assert checkpoint.progress["optimizer"]["steps"] == 4
    for found, expected in zip(moments[0].values(), moments[1].values(), strict=True):
        assert (found - expected).norm() < 1e-3 * expected.norm()
