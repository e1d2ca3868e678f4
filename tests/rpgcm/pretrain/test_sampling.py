import numpy as np
import pytest
import torch
from awake import awake
from hypothesis import given, settings
from hypothesis import strategies as st

from rpgcm.pretrain.sampling import ClassSampler
from rpgcm.tokenization.vocabulary import PAD

ZIPF = 1e5 / np.arange(1, 1001)


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from([0, 1, 7, 10**9]), min_size=9, max_size=40),
    st.integers(2, 8),
    st.integers(0, 99),
)
def test_a_draw_has_its_size_and_no_class_twice(counts, size, step):
    classes = ClassSampler(np.array(counts), size, seed=0)(step).classes
    assert classes[0] == PAD and len(classes) == size and (classes.diff() > 0).all()


def test_a_draw_depends_on_the_seed_and_the_step_alone():
    def draw(seed, step):
        return ClassSampler(ZIPF, 100, seed)(step).classes.tolist()

    assert draw(0, 5) == draw(0, 5) and draw(0, 6) != draw(0, 5) != draw(1, 5)


def test_on_average_a_draw_has_the_whole_softmaxs_denominator_and_the_target_once():
    sampler, generator = ClassSampler(ZIPF, 100, seed=0), torch.Generator().manual_seed(0)
    logits = torch.from_numpy(ZIPF).log().float() + torch.randn(3, 1000, generator=generator)
    logits[:, PAD] = -30
    targets = torch.tensor([1, 150, 999])  # always drawn, sometimes, and hardly ever
    right = logits[range(3), targets] = logits.amax(1) + 1
    sums = []
    for sample in map(sampler, range(400)):
        found, columns = sample.with_targets(logits[:, sample.classes], targets, right)
        assert found[range(3), columns].equal(right)
        sums.append(found.exp().sum(1))
    torch.testing.assert_close(torch.stack(sums).mean(0), logits.exp().sum(1), rtol=0.02, atol=0)


def test_training_estimates_the_whole_loss_and_validation_scores_every_class(assemble):
    whole, sampled = (awake(assemble(f"loss.sampled_classes={size}")) for size in ("null", 1024))
    sampled.module.load_state_dict(whole.module.state_dict())
    expected, found = (run.module.objective(run.data.train[0]) for run in (whole, sampled))
    for task in ("character", "glyph"):
        assert found[task].logits.shape[1] == 1024 < expected[task].logits.shape[1]
        assert found[task].losses.mean().item() == pytest.approx(expected[task].losses.mean().item(), abs=0.1)
    scores = sampled.module.objective(sampled.data.validation[0])["character"]
    assert scores.logits.shape[1] == whole.lexicon.vocabulary.num_classes
