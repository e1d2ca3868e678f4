from statistics import mean
from types import SimpleNamespace

import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer

from runkit.metrics.scores import measure, paired_test, score
from runkit.predictions import Outcome, Prediction

TEXT = st.text("学而时习，。 a1.𠀀\n", max_size=90)
CHARACTERS = SimpleNamespace(tokenize=lambda text: [*"".join(text.split())])


def outcome(pairs, metric="bleu"):
    return Outcome("task", metric, [[Prediction("", str(n), *pair) for n, pair in enumerate(pairs)]])


@settings(max_examples=60)
@given(st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=5))
def test_translations_score_as_in_sacrebleu_and_rouge_score(pairs):
    rows = [Prediction("", str(n % 2), *pair) for n, pair in enumerate(pairs)]
    references, translations = zip(*pairs, strict=True)
    bleu = sacrebleu.corpus_bleu(translations, [references], tokenize="zh").score / 100
    rouge = RougeScorer(["rougeL"], tokenizer=CHARACTERS)
    assert measure(rows, "bleu") == pytest.approx(bleu)
    assert measure(rows, "rouge_l") == pytest.approx(mean(rouge.score(*p)["rougeL"].fmeasure for p in pairs))


@pytest.mark.parametrize("metric", ["bleu", "rouge_l"])
def test_a_small_steady_lead_is_seen_by_the_paired_test_alone(paragraphs, metric):
    texts = [text for text, _ in paragraphs[:60]]
    ours, theirs = (
        outcome(
            [(text, text[: len(text) * (n % 3 + 1) // 4 + extra]) for n, text in enumerate(texts)], metric
        )
        for extra in (1, 0)
    )
    mine, other, lead = score(ours, metric), score(theirs, metric), paired_test(ours, theirs)
    assert mine.low < other.value < mine.value < mine.high
    assert 0 < lead.low < lead.value == pytest.approx(mine.value - other.value) and lead.p < 0.01
    assert paired_test(ours, ours) == (0, 0, 0, 1)
