import numpy as np
import torch
from awake import awake
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional as F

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


def test_the_true_probabilities_are_a_minimum_even_where_a_rare_class_is_likely():
    sampler, rare = ClassSampler(ZIPF, 100, seed=0), 700
    truth = torch.from_numpy(ZIPF).float()
    truth[PAD], truth[rare] = 1e-20, truth.sum() / 10
    truth /= truth.sum()
    logits, targets = truth.log().requires_grad_(), torch.arange(1, 1000)
    for sample in map(sampler, range(1500)):
        drawn = logits[sample.classes].expand(len(targets), -1)
        losses = F.cross_entropy(*sample.with_targets(drawn, targets, logits[targets]), reduction="none")
        (losses @ truth[targets] / 1500).backward()
    assert sampler.chances[rare] < 0.05
    assert abs(logits.grad[rare]) < 0.05 * truth[rare] and logits.grad.abs().max() < 0.01


def test_training_has_about_the_whole_loss_and_validation_scores_every_class(assemble):
    whole, sampled = (awake(assemble(f"loss.sampled_classes={size}")) for size in ("null", 1024))
    sampled.module.load_state_dict(whole.module.state_dict())
    expected, found = (run.module.objective(run.data.train[0]) for run in (whole, sampled))
    for task in ("character", "glyph"):
        assert found[task].logits.shape[1] == 1024 < expected[task].logits.shape[1]
        assert abs((expected[task].losses - found[task].losses).mean()) < 0.4
    scores = sampled.module.objective(sampled.data.validation[0])["character"]
    assert scores.logits.shape[1] == whole.lexicon.vocabulary.num_classes
