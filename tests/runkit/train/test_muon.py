import pytest
import torch
from torch import nn

from runkit.train.muon import MuonAdamW, orthogonalize

SHAPES = [(16, 48), (48, 16), (16, 48), (24, 24), (30, 8), (8,)]  # the last two are AdamW's


def train(make_optimizers):
    generator = torch.Generator().manual_seed(0)
    start = [torch.randn(shape, generator=generator) for shape in SHAPES]
    weights = [nn.Parameter(values.clone()) for values in start]
    optimizers = make_optimizers(weights[:4], weights[4:])
    for _ in range(5):
        for weight in weights:
            weight.grad = torch.randn(weight.shape, generator=generator)
        for optimizer in optimizers:
            optimizer.step()
    return [weight.detach() - values for weight, values in zip(weights, start, strict=True)]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_it_moves_the_weights_as_pytorchs_muon_and_adamw_do(dtype):
    def ours(matrices, others):
        groups = [{"params": others}, {"params": matrices, "muon": True, "lr": 0.02}]
        return [MuonAdamW(groups, dtype, lr=0.01, weight_decay=0.1, fused=True)]

    def theirs(matrices, others):
        muon = torch.optim.Muon(matrices, lr=0.02, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
        return [muon, torch.optim.AdamW(others, lr=0.01, weight_decay=0.1)]

    # PyTorch's Muon rounds to bf16.
    for index, (found, expected) in enumerate(zip(train(ours), train(theirs), strict=True)):
        assert (found - expected).norm() < (0.04 if index < 4 else 1e-4) * expected.norm()


def test_singular_values_end_near_one_and_no_gradient_gives_no_step():
    matrices = torch.randn(2, 40, 10, generator=torch.Generator().manual_seed(0)) * torch.logspace(-4, -3, 10)
    matrices[1] = 0
    found = orthogonalize(matrices)
    assert torch.linalg.svdvals(found[0]).tolist() == pytest.approx([1] * 10, abs=0.35)
    assert not found[1].any()
