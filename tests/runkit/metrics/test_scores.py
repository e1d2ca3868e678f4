import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from seqeval import metrics as seqeval
from sklearn import metrics as sklearn

from rpgcm.tasks.tags import to_spans
from runkit.errors import UserError
from runkit.metrics import scores
from runkit.metrics.results import Result, markdown, report
from runkit.metrics.scores import measure, paired_test, score
from runkit.predictions import Outcome, Prediction, read_outcomes, write_outcomes


def answers(*seeds, group=str):
    """Each seed is a list that says which examples were right."""
    rows = [[Prediction(str(i), group(i), "A", "AB"[not right]) for i, right in enumerate(s)] for s in seeds]
    return Outcome("task", "accuracy", rows)


@given(st.lists(st.tuples(*[st.sampled_from("abcde")] * 2), min_size=1))
def test_classes_score_as_in_scikit_learn(pairs):
    rows = [Prediction("", str(i % 3), *pair) for i, pair in enumerate(pairs)]
    gold, predicted = zip(*pairs, strict=True)
    assert measure(rows, "accuracy") == pytest.approx(sklearn.accuracy_score(gold, predicted))
    assert measure(rows, "macro_f1") == pytest.approx(sklearn.f1_score(gold, predicted, average="macro"))


def test_no_answer_is_wrong_and_is_no_class():
    gold, predicted = ["a", "a", "b", "b"], ["a", "", "b", "a"]
    rows = [Prediction("", "", *pair) for pair in zip(gold, predicted, strict=True)]
    expected = sklearn.f1_score(gold, predicted, labels=["a", "b"], average="macro")
    assert (measure(rows, "accuracy"), measure(rows, "macro_f1")) == pytest.approx((0.5, expected))


TAGS = st.sampled_from(["O", "B-a", "I-a", "B-b-c", "I-b-c", "S-a", "E-a", "S-，"])


@given(st.lists(st.lists(st.tuples(TAGS, TAGS), min_size=1, max_size=8), min_size=1, max_size=4))
def test_spans_score_as_in_seqeval_even_where_tags_are_ill_formed(texts):
    gold, predicted = ([[pair[side] for pair in text] for text in texts] for side in (0, 1))
    rows = [Prediction("", "", to_spans(g), to_spans(p)) for g, p in zip(gold, predicted, strict=True)]
    for name in ("f1", "precision", "recall"):
        assert measure(rows, name) == pytest.approx(
            getattr(seqeval, f"{name}_score")(gold, predicted, zero_division=0)
        )


def test_independent_answers_get_wilsons_interval():
    assert score(answers([True] * 81 + [False] * 182), "accuracy")[:3] == pytest.approx(
        (0.308, 0.2553, 0.3662), abs=1e-4
    )
    assert score(answers([True] * 10), "accuracy").low == pytest.approx(0.7225, abs=1e-4)


def test_copies_within_a_group_do_not_narrow_the_interval():
    right = [True, False] * 200
    alone = score(answers(right), "accuracy")
    copied = score(answers(np.repeat(right, 5), group=lambda i: str(i // 5)), "accuracy")
    assert copied[:3] == pytest.approx(alone[:3], abs=0.006)


def test_seeds_that_disagree_widen_the_interval():
    good, bad = ([i % 10 < share for i in range(1000)] for share in (8, 4))
    steady, shaky = score(answers(good, good), "accuracy"), score(answers(good, bad), "accuracy")
    assert steady.high - steady.low < 0.06 and steady.deviation == 0
    assert shaky.low < 0.45 and shaky.high > 0.75
    assert (shaky.value, shaky.deviation) == pytest.approx((0.6, 0.4 / 2**0.5))


def test_a_lead_of_one_example_is_not_a_sure_one():
    lead = paired_test(answers([True] * 7 + [False] * 20), answers([True] * 6 + [False] * 21))
    assert (lead.low, lead.high, lead.p) == pytest.approx((-0.0603, 0.1292, 1), abs=1e-4)


def test_the_paired_test_sees_a_gap_that_the_intervals_hide():
    ours, theirs = [True] * 212 + [False] * 188, [True] * 200 + [False] * 198 + [True] * 2
    exact = paired_test(answers(ours), answers(theirs))
    assert (exact.value, exact.p) == pytest.approx((0.025, 2 * stats.binom.cdf(2, 14, 0.5)))
    assert score(answers(ours), "accuracy").low < 0.5 and exact.low > 0
    assert paired_test(answers(ours, ours), answers(theirs)).p < 0.02
    assert paired_test(answers(ours, ours), answers(ours)) == (0, 0, 0, 1)


def test_equally_good_models_are_seldom_told_apart():
    generator = np.random.default_rng(0)

    def model():
        return answers(np.repeat(generator.random(50) < 0.6, 2), group=lambda i: str(i // 2))

    assert 0 < sum(paired_test(model(), model()).p < 0.05 for _ in range(60)) <= 7
    assert (
        paired_test(*(answers([right] * 4, group=lambda i: str(i // 2)) for right in (True, False))).p == 0.5
    )


def test_three_seeds_of_equally_good_models_are_seldom_told_apart(monkeypatch):
    monkeypatch.setattr(scores, "SAMPLES", 200)
    generator = np.random.default_rng(0)
    hardness = generator.random(200)

    def model():
        return answers(*(hardness < generator.normal(0.6, 0.08) for _ in range(3)))

    assert sum(paired_test(model(), model()).p < 0.05 for _ in range(150)) <= 8


def test_the_interval_of_macro_f1_over_many_rare_labels_surrounds_it():
    generator = np.random.default_rng(0)
    gold = generator.integers(400, size=1000)
    predicted = np.where(generator.random(1000) < 0.5, gold, generator.permutation(gold))
    rows = [
        Prediction("", str(i), str(g), str(p)) for i, (g, p) in enumerate(zip(gold, predicted, strict=True))
    ]
    value, low, high, _ = score(Outcome("task", "macro_f1", [rows]), "macro_f1")
    assert value - low == pytest.approx(high - value, abs=0.005) and high - value > 0.02


def test_only_the_same_examples_are_paired():
    with pytest.raises(UserError, match="different examples"):
        paired_test(answers([True] * 3), answers([True] * 3, group=lambda i: f"other {i}"))


def test_predictions_are_read_back_whole_and_newer_ones_are_refused(tmp_path):
    rows = [Prediction("0", "g", ((0, 2, "人名"),), ()), Prediction("1", "h", (), ((1, 2, "，"),))]
    write_outcomes(tmp_path, outcomes := [Outcome("ner", "f1", [rows, rows]), answers([True])])
    assert list(read_outcomes(tmp_path).values()) == outcomes
    (tmp_path / "predictions.jsonl").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(UserError, match="line 1: format version 2 needs a newer release"):
        read_outcomes(tmp_path)


def test_the_table_marks_the_papers_figure_as_the_papers():
    result = Result(
        answers([True, False] * 50), ["accuracy"], {"chance": 0.25}, {"bert_base": 61.37}, "a cut"
    )
    scores, table = report([result])
    assert (scores["n"], scores["accuracy"], scores["chance"]) == (100, 0.5, 0.25)
    assert markdown(*table).splitlines()[::2] == [
        "| task | n   | metric   | score | 95% interval | chance | paper: bert base | note  |",
        "| task | 100 | accuracy | 50.0  | 40.4 to 59.6 | 25.0   | 61.4             | a cut |",
    ]
