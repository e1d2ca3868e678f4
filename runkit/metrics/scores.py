"""Metrics, their 95% intervals, and the paired test.

Every metric is a function of counts: each label's hits, predictions and gold answers, or a translation's
own. Counts add up, so a bootstrap sample is one weighted sum over groups. With several seeds a score is their
mean, and each sample also gets that mean's own error. Plain accuracy on independent examples gets Wilson's
interval and McNemar's exact test instead, which also hold for few examples.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, stats

from runkit.errors import UserError
from runkit.metrics.text_scores import TEXT_METRICS
from runkit.predictions import Answer, Outcome, Prediction, Span, same_examples

SAMPLES = 2000
_AT_ONCE = 50

Counts = NDArray[np.float64]  # [..., label]


def _share(part: Counts, whole: Counts) -> Counts:
    return part / np.maximum(whole, 1)


_METRICS: dict[str, Callable[[Counts, Counts, Counts], Counts]] = {
    "accuracy": lambda hits, _, gold: _share(hits.sum(-1), gold.sum(-1)),
    "macro_f1": lambda hits, made, gold: _share(
        _share(2 * hits, made + gold).sum(-1), (made + gold > 0).sum(-1)
    ),
    "f1": lambda hits, made, gold: _share(2 * hits.sum(-1), (made + gold).sum(-1)),
    "precision": lambda hits, made, _: _share(hits.sum(-1), made.sum(-1)),
    "recall": lambda hits, _, gold: _share(hits.sum(-1), gold.sum(-1)),
}


class Score(NamedTuple):
    value: float
    low: float
    high: float
    deviation: float | None  # the standard deviation between seeds


class Difference(NamedTuple):
    value: float
    low: float
    high: float
    p: float  # two-sided


def measure(predictions: Sequence[Prediction], metric: str) -> float:
    return float(_apply(metric, _counts(predictions, metric).sum(0)))


def score(outcome: Outcome, metric: str) -> Score:
    values = [measure(seed, metric) for seed in outcome.seeds]
    if _is_binomial(outcome, metric):
        low, high = stats.binomtest(int(_right(outcome).sum()), len(outcome.seeds[0])).proportion_ci(
            method="wilson"
        )
    else:
        low, high = np.quantile(_bootstrap(outcome, metric, 1), [0.025, 0.975]).clip(0, 1)
    deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return Score(float(np.mean(values)), float(low), float(high), deviation)


def paired_test(ours: Outcome, theirs: Outcome) -> Difference:
    """Ours less theirs, in our main metric."""
    if not same_examples(ours.seeds[0], theirs.seeds[0]):
        raise UserError(
            f"{ours.task}: the runs were scored on different examples ({len(ours.seeds[0]):,} and "
            f"{len(theirs.seeds[0]):,}), so they cannot be paired: give both the same data settings"
        )
    metric = ours.metric
    one, other = (np.mean([measure(seed, metric) for seed in side.seeds]) for side in (ours, theirs))
    if _is_binomial(ours, metric) and _is_binomial(theirs, metric):
        won, lost = (int((_right(a) & ~_right(b)).sum()) for a, b in ((ours, theirs), (theirs, ours)))
        p = stats.binomtest(won, won + lost).pvalue if won + lost else 1.0
        # Agresti and Min's interval. A bootstrap would be sure of a lead that rests on one example.
        count = len(ours.seeds[0]) + 2
        half = stats.norm.ppf(0.975) * np.sqrt(won + lost + 1 - (won - lost) ** 2 / count)
        ends = np.array([won - lost - half, won - lost + half]) / count
    else:
        gaps = _bootstrap(ours, metric, 1) - _bootstrap(theirs, metric, 2)
        ends = np.quantile(gaps, [0.025, 0.975])
        p = 2 * (min((gaps <= 0).sum(), (gaps >= 0).sum()) + 1) / (SAMPLES + 1)
        # However alike a few groups are, all may lean one way by chance.
        p = max(p, 2.0 ** (1 - len({row.group for row in ours.seeds[0]})))
    low, high = ends.clip(-1, 1)
    return Difference(float(one - other), float(low), float(high), min(float(p), 1.0))


def _is_binomial(outcome: Outcome, metric: str) -> bool:
    rows = outcome.seeds[0]
    return metric == "accuracy" and len(outcome.seeds) == 1 and len({row.group for row in rows}) == len(rows)


def _right(outcome: Outcome) -> NDArray[np.bool_]:
    return np.array([row.predicted == row.gold for row in outcome.seeds[0]])


def _counts(predictions: Sequence[Prediction], metric: str) -> sparse.csr_array:
    """[group, count]"""
    if metric not in TEXT_METRICS:
        return _label_counts(predictions)
    groups: dict[str, Counts] = {}
    for row in predictions:
        counts = np.array(TEXT_METRICS[metric].statistics(str(row.predicted), str(row.gold)), float)
        groups[row.group] = groups.get(row.group, 0) + counts
    return sparse.csr_array(np.stack([*groups.values()]))


def _label_counts(predictions: Sequence[Prediction]) -> sparse.csr_array:
    """[group, 3 x label]: each label's hits, predictions and gold answers, side by side."""

    def claims(answer: Answer) -> set[tuple[int, int, str]]:
        """An empty answer is none, and so no label of its own."""
        return {(0, 0, answer)} if answer and isinstance(answer, str) else set(cast(tuple[Span, ...], answer))

    groups: dict[str, int] = {}
    labels: dict[str, int] = {}
    cells = []
    for row in predictions:
        group, made, gold = groups.setdefault(row.group, len(groups)), claims(row.predicted), claims(row.gold)
        for kind, members in enumerate((made & gold, made, gold)):
            cells += [
                (group, 3 * labels.setdefault(label, len(labels)) + kind) for *_, label in sorted(members)
            ]
    places = np.array(cells, dtype=int).reshape(-1, 2).T
    return sparse.csr_array((np.ones(len(cells)), tuple(places)), shape=(len(groups), 3 * len(labels) or 3))


def _apply(metric: str, totals: Counts) -> Counts:
    if metric in TEXT_METRICS:
        return TEXT_METRICS[metric].score(totals)
    return _METRICS[metric](totals[..., 0::3], totals[..., 1::3], totals[..., 2::3])


def _bootstrap(outcome: Outcome, metric: str, side: int) -> Counts:
    """All outcomes get the same draws of groups, which pairs them. Each side has its own seeds' error."""
    tables = [_counts(seed, metric) for seed in outcome.seeds]
    groups, generator = tables[0].shape[0], np.random.default_rng(0)
    parts = []
    for _ in range(SAMPLES // _AT_ONCE):
        weights = generator.multinomial(groups, np.full(groups, 1 / groups), _AT_ONCE)
        parts.append(np.stack([_apply(metric, weights @ table) for table in tables], axis=1))
    samples = np.concatenate(parts).mean(1)
    values = [float(_apply(metric, table.sum(0))) for table in tables]
    # Centred on the score: a sample loses rare labels' hits, which pulls its macro-F1 down.
    samples += np.mean(values) - samples.mean()
    if (seeds := len(values)) > 1:  # by Student's t, since resampling three seeds would hide their spread
        samples += stats.sem(values) * np.random.default_rng(side).standard_t(seeds - 1, SAMPLES)
    return samples
