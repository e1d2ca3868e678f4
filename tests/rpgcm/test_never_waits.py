"""A training step never waits for its device. A meta tensor has no values, so asking for one would fail."""

import shutil

import pytest
import torch
from lightning.fabric.utilities import move_data_to_device

from rpgcm.encoders import Encoder
from rpgcm.evergreen.network import Design, Evergreen
from rpgcm.model import RpgcmConfig
from rpgcm.rows import RowMaker
from rpgcm.tasks.network import Card, TaskNetwork

TEXTS = ["學而時習之", "葛\U000e0100藟", "子"]


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["loss.sampled_classes=128", "model.position_encoding=rotary", "model.pre_norm=true"],
        ["model.freeze_resnet=false", "model.fusion_layers=[1]"],
        ["model.pool_pieces=true", "masking.piece=0.2", "model.freeze_resnet=false"],
        ["ablation=full", "masking.collapse=false", "model.freeze_resnet=false"],
        pytest.param(["ablation=full"], marks=pytest.mark.slow),  # a frozen ResNet first sees every glyph
    ],
    ids=" ".join,
)
def test_in_pretraining(assemble, overrides):
    run = assemble("loans.per_row=0.5", *overrides)
    module = run.module.to("meta")
    module.training_step(move_data_to_device(run.data.train[0], torch.device("meta")), 0).backward()
    assert all(weight.grad.is_meta for weight in module.parameters() if weight.requires_grad)


@pytest.fixture(
    scope="module",
    params=["small_rpgcm", "small_piece_rpgcm", pytest.param("unpooled", marks=pytest.mark.slow)],
)
def encoder(request, tmp_path_factory):
    if request.param != "unpooled":
        return Encoder(request.getfixturevalue(request.param))
    folder = tmp_path_factory.mktemp("unpooled")
    shutil.copytree(request.getfixturevalue("small_piece_rpgcm"), folder, dirs_exist_ok=True)
    RpgcmConfig.from_pretrained(folder, pool_pieces=False, position_unit="piece").save_pretrained(folder)
    return Encoder(folder)


def rows_of(encoder, texts):
    maker = RowMaker(encoder)
    tokens = maker.tokenize(texts)
    return maker.pad([(tokens[text].ids,) for text in texts])


def check(network, batch):
    """The loader's hints change no output, and with them a step needs no values."""
    torch.testing.assert_close(network.eval()(batch), network(batch | {"hints": {}}))
    network.train().to("meta")(move_data_to_device(batch, torch.device("meta"))).sum().backward()
    assert next(weight for name, weight in network.named_parameters() if ".embeddings." in name).grad.is_meta


@pytest.mark.parametrize("head", ["classes", "choices", "spans", "loan"])
def test_in_fine_tuning(encoder, head):
    batch = rows_of(encoder, TEXTS)
    if head in ("spans", "loan"):
        batch |= {"firsts": torch.tensor([1, 2, 8, 15]), "written": torch.eye(4, 2).bool()}
    else:
        batch |= {"slots": torch.arange(3), "options": 1, "targets": torch.zeros(3, dtype=torch.long)}
    if encoder.config.by_character:
        assert batch["hints"] == {"lengths": [7, 4, 3]}
    network = TaskNetwork(encoder, Card("own", head, ["甲", "乙"], 64))
    check(network, batch)
    assert network.model.get_input_embeddings().weight.grad.is_meta


def test_in_evergreen(encoder):
    check(Evergreen(encoder, encoder, Design(length=48, channels=10, heads=2)), rows_of(encoder, TEXTS * 4))
