import pytest
import torch
from torch.nn import functional as F

from rpgcm.model import tiled_attention as tiling
from rpgcm.model.dropout import Masks
from rpgcm.model.tiled_attention import tiled_attention

HEADS, LENGTH = 7, 12


@pytest.fixture(params=[1, 3, HEADS], ids="{} heads in a tile".format)
def qkv(request, monkeypatch):
    monkeypatch.setattr(tiling, "_SCORES_PER_THREAD", request.param * LENGTH**2)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    torch.manual_seed(0)
    return torch.randn(3, HEADS, LENGTH, 4, dtype=torch.double, requires_grad=True)


@pytest.mark.parametrize("p", [0, 0.3])
@pytest.mark.parametrize("padded", [False, True])
def test_values_and_gradients_are_those_of_the_formula_however_it_is_tiled(qkv, p, padded):
    bias = torch.zeros(HEADS, 1, LENGTH, dtype=torch.double)
    if padded:
        bias.masked_fill_(torch.arange(LENGTH) > torch.arange(HEADS)[:, None, None], -torch.inf)
    torch.manual_seed(1)
    found = tiled_attention(*qkv, bias if padded else None, p)

    torch.manual_seed(1)
    query, key, value = qkv
    weights = (query @ key.mT / 2 + bias).softmax(-1)
    if p:
        weights = weights * Masks(p).draw(weights.shape) / (1 - p)
    expected = weights @ value
    torch.testing.assert_close(found, expected)
    direction = torch.randn_like(expected)
    torch.testing.assert_close(*(torch.autograd.grad(x, qkv, direction)[0] for x in (found, expected)))


def test_in_bf16_its_gradient_is_close_to_the_exact_one(qkv):
    half = qkv.detach().bfloat16().requires_grad_()
    with torch.autocast("cpu", torch.bfloat16):
        found = tiled_attention(*half, None, 0)
    expected = F.scaled_dot_product_attention(*qkv)
    direction = torch.randn_like(expected)
    ours, exact = torch.autograd.grad([found, expected], [half, qkv], [direction.bfloat16(), direction])
    assert found.dtype == torch.bfloat16 and (ours - exact).norm() < 0.02 * exact.norm()


def test_it_keeps_one_float_and_one_byte_for_each_score(qkv):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        tiled_attention(*qkv, None, 0.1)
    scores = [x for x in saved if x.shape[1:] == (LENGTH, LENGTH)]
    assert sum(x.nbytes for x in scores) == HEADS * LENGTH**2 * (qkv.element_size() + 1)
