"""A training step never waits for its device. A meta tensor has no values, so asking for one would fail."""

import pytest
import torch
from lightning.fabric.utilities import move_data_to_device

from rpgcm.encoders import Encoder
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


def batch_of(encoder, head):
    maker = RowMaker(encoder)
    batch = maker.pad([(tokens.ids,) for tokens in maker.tokenize(TEXTS).values()])
    if head == "spans":
        return batch | {"firsts": torch.tensor([1, 2, 8, 15])}
    return batch | {"slots": torch.arange(3), "options": 1, "targets": torch.zeros(3, dtype=torch.long)}


@pytest.mark.parametrize("head", ["classes", "choices", "spans"])
def test_in_fine_tuning_where_the_loaders_lengths_change_no_output(small_rpgcm, head):
    encoder = Encoder(small_rpgcm)
    network, batch = TaskNetwork(encoder, Card("own", head, ["甲", "乙"], 64)).eval(), batch_of(encoder, head)
    assert batch["hints"] == {"lengths": [7, 4, 3]}
    torch.testing.assert_close(network(batch), network(batch | {"hints": {}}))
    network.train().to("meta")(move_data_to_device(batch, torch.device("meta"))).sum().backward()
    assert network.model.get_input_embeddings().weight.grad.is_meta
