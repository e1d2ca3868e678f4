"""Networks on a pretended GPU, whose tensors have no values but refuse to meet those of the host."""

import numpy as np
import pytest
import torch
from lightning.fabric.utilities import move_data_to_device
from torch._subclasses import FakeTensorMode
from torch.func import functional_call

from hrtune.module import ChatModule
from hrtune.network import build_network
from hrtune.packing import Encoded, pack
from hrtune.weights import Pretrained
from rpgcm.encoders import Encoder
from rpgcm.evergreen.network import Design, Evergreen
from rpgcm.rows import RowMaker
from rpgcm.tasks.encoding import encode
from rpgcm.tasks.network import Card, TaskNetwork
from rpgcm.tasks.task import Example
from runkit.train.module import Optimization


def on_a_gpu(network, batch, left_behind=None):
    """Weights, buffers and the batch move, as under Lightning, and nothing else does."""
    tensors = dict([*network.named_parameters(), *network.named_buffers()])
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        moved = {name: torch.empty(t.shape, dtype=t.dtype, device="cuda") for name, t in tensors.items()}
        there = move_data_to_device(batch, "cuda") | (
            {left_behind: batch[left_behind]} if left_behind else {}
        )
        return functional_call(network.train(), moved, (there,))


def test_a_chat_model_though_its_rotary_angles_stay_on_the_host(small_qwen):
    module = ChatModule(build_network(Pretrained(small_qwen()).config), Optimization(1))
    batch = pack([Encoded(np.arange(n, dtype=np.int32), np.arange(n) > 1) for n in (4, 7)])
    assert all(output.is_cuda for output in on_a_gpu(module, batch))
    with pytest.raises(RuntimeError, match="device"):
        on_a_gpu(module, batch, left_behind="positions")


@pytest.mark.parametrize(
    ("head", "labels", "example"),
    [
        ("classes", ["诗", "文"], Example("学而时习之", "文", "")),
        ("marks", ["。"], Example("学而时习之", ((4, 5, "。"),), "")),
    ],
)
def test_a_tasks_network(small_bert, head, labels, example):
    encoder = Encoder(small_bert)
    batch = encode([example], head, labels, RowMaker(encoder), 16).batch([0])
    assert on_a_gpu(TaskNetwork(encoder, Card("task", head, labels, 16)), batch).is_cuda


def test_evergreen(small_bert):
    encoder = Encoder(small_bert)
    batch = RowMaker(encoder).pad([(np.arange(n),) for n in (3, 4, 5, 6)])
    assert on_a_gpu(Evergreen(encoder, encoder, Design(16, 10, 2, 1)), batch).is_cuda
