import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

from rpgcm.model.dropout import dropout
from rpgcm.model.encoder import Layer
from rpgcm.model.kernels import has_flash
from rpgcm.model.packing import PackedAttention
from rpgcm.model.rotary import rotary_factors, rotate


@settings(max_examples=40)
@given(st.lists(st.integers(0, 150), min_size=1, max_size=8).filter(any))
def test_packed_attention_equals_attention_on_each_sequence_alone(lengths):
    torch.manual_seed(0)
    qkv = torch.randn(sum(lengths), 3, 2, 4, dtype=torch.double, requires_grad=True)
    alone = [
        F.scaled_dot_product_attention(*part.permute(1, 2, 0, 3)) for part in qkv.split(lengths) if len(part)
    ]
    expected = torch.cat(alone, dim=1).transpose(0, 1).flatten(1)
    attend = PackedAttention(lengths, 2, qkv.device)
    found = attend(qkv.unbind(1), 0.0)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(attend(qkv.detach().unbind(1), 0.0), expected)  # by the fused kernel
    direction = torch.randn_like(expected)
    gradients = [torch.autograd.grad(output, qkv, direction)[0] for output in (found, expected)]
    torch.testing.assert_close(*gradients)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("head_size", [32, 64])
def test_on_a_gpu_one_kernel_attends_within_each_sequence(dtype, head_size):
    torch.manual_seed(0)
    lengths = [700, 1, 0, 33, 2048, 5]
    half = torch.randn(sum(lengths), 3, 4, head_size, device="cuda", dtype=dtype, requires_grad=True)
    exact = half.detach().double().requires_grad_()
    assert has_flash(half) and not has_flash(exact)
    attend = PackedAttention(lengths, 4, half.device)
    found, expected = attend(half.unbind(1), 0.0), attend(exact.unbind(1), 0.0)
    direction = torch.randn_like(found)
    gradients = torch.autograd.grad([found, expected], [half, exact], [direction, direction.double()])
    for ours, reference in ((found, expected), gradients):
        assert (ours - reference).norm() < 0.01 * reference.norm()
    dropped = torch.stack([attend(half.unbind(1), 0.1).double() for _ in range(64)])
    assert (dropped.mean(0) - expected).norm() < 0.06 * expected.norm() < (dropped[0] - expected).norm()


@pytest.mark.parametrize("p", [0.01, 0.15, 0.5, 0.9])
def test_dropout_drops_its_share_in_every_column_and_keeps_the_mean(p):
    torch.manual_seed(0)
    output = dropout(torch.ones(100_001, 4), p)
    assert (output == 0).float().mean(0).tolist() == pytest.approx([p] * 4, abs=0.005)
    assert output.unique().tolist() == pytest.approx([0, 1 / (1 - p)])


def test_dropout_follows_pytorchs_generator():
    ones, state = torch.ones(1000), torch.get_rng_state()
    first, second = dropout(ones, 0.5), dropout(ones, 0.5)
    torch.set_rng_state(state)
    assert dropout(ones, 0.5).equal(first) and not first.equal(second)


def test_rotary_scores_depend_on_distance_alone_and_values_are_not_turned(run):
    layer, hidden = Layer(run.model.config), torch.randn(2, 32)

    def scores(*positions):
        query, key, value = layer.before_attention(hidden, rotary_factors(torch.tensor(positions), 16))
        torch.testing.assert_close(value, layer.before_attention(hidden, None)[2])
        return (query[0] * key[1]).sum(-1)

    torch.testing.assert_close(scores(0, 3), scores(40, 43), atol=1e-4, rtol=1e-4)
    assert not torch.allclose(scores(0, 3), scores(3, 0), atol=1e-2)


def test_the_gradient_of_a_rotation_is_the_numerical_one():
    x = torch.randn(5, 2, 8, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradcheck(rotate, (x, rotary_factors(torch.arange(5) * 7, 8)))
