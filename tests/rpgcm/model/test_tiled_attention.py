import pytest
import torch
from torch.nn import functional as F

from rpgcm.model import tiled_attention as tiling
from rpgcm.model.dropout import Masks
from rpgcm.model.kernels import attention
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


def test_in_bf16_its_gradients_are_as_exact_as_autograds():
    """A trained model's keys and values share a large part, which rounding can mistake for a gradient."""
    torch.manual_seed(0)
    half = (torch.randn(3, 4, 128, 64) + 2 * torch.randn(3, 4, 1, 64)).bfloat16().requires_grad_()
    exact, direction = half.detach().double().requires_grad_(), torch.randn(4, 128, 64).bfloat16()
    [expected] = torch.autograd.grad(F.scaled_dot_product_attention(*exact), exact, direction.double())
    with torch.autocast("cpu", torch.bfloat16):
        outputs = tiled_attention(*half, None, 0), (half[0] @ half[1].mT / 8).softmax(-1) @ half[2]
    ours, plain = (
        (torch.autograd.grad(output, half, direction)[0] - expected).flatten(1).norm(dim=1)
        for output in outputs
    )
    assert outputs[0].dtype == torch.bfloat16 and (ours < 1.5 * plain).all()


def test_a_second_derivative_is_refused_and_not_silently_wrong(qkv):
    with pytest.raises(NotImplementedError, match="second derivative"):
        torch.autograd.grad(tiled_attention(*qkv, None, 0).sum(), qkv, create_graph=True)


def test_a_user_can_compile_attention_with_dropout():
    qkv = torch.randn(3, 1, 2, 8, 4, requires_grad=True)
    torch.compile(attention, backend="eager", fullgraph=True)(qkv.unbind(), None, 0.1).sum().backward()
    assert qkv.grad.any()


def test_it_keeps_one_float_and_one_byte_for_each_score(qkv):
    saved = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        tiled_attention(*qkv, None, 0.1)
    scores = [x for x in saved if x.shape[1:] == (LENGTH, LENGTH)]
    assert sum(x.nbytes for x in scores) == HEADS * LENGTH**2 * (qkv.element_size() + 1)
