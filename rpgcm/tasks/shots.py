"""The worked examples of a prompt: a few of each class, from the training split."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median

from rpgcm.tasks.replies import folded
from rpgcm.tasks.task import Example
from runkit.files.cache import fingerprint


def choose_shots(
    train: Sequence[Example], scored: Sequence[Example], head: str, count: int, seed: int
) -> list[Example]:
    """`count` for each label, or in all for a head without labels. The rows' order makes no difference.

    No two are of one group, and none gives away a scored example. Every request repeats them, so those of
    the split's shorter half come first.
    """
    groups, asked = {example.group for example in scored}, set(map(_wording, scored))
    pool = [example for example in train if example.group not in groups and _wording(example) not in asked]
    if not pool or not count:
        return []
    usual = median(map(_length, pool))
    pool.sort(key=lambda example: (_length(example) > usual, _draw("shots", seed, example)))
    chosen = _varied(pool, count) if head in ("choices", "translation") else _covering(pool, count)
    return sorted(chosen, key=lambda example: _draw("order", seed, example))


def _varied(pool: Sequence[Example], count: int) -> list[Example]:
    """With as many different answers as can be, or a model would favour the letter that it was shown."""
    earlier: Counter[object] = Counter()
    turns = []
    for example in pool:
        turns.append((earlier[example.gold], example))
        earlier[example.gold] += 1
    chosen: dict[str, Example] = {}
    for _, example in sorted(turns, key=lambda turn: turn[0]):
        if len(chosen) < count:
            chosen.setdefault(example.group, example)
    return [*chosen.values()]


def _covering(pool: Sequence[Example], count: int) -> list[Example]:
    """The rarest label first, since a text with a rare mark or tag usually has the common ones too."""
    holders = defaultdict(list)
    for example in pool:
        for label in set(example.labels):
            holders[label].append(example)
    chosen: dict[str, Example] = {}
    shown: Counter[str] = Counter()
    for label in sorted(holders, key=lambda label: (len(holders[label]), label)):
        for example in holders[label]:
            if shown[label] < count and example.group not in chosen:
                chosen[example.group] = example
                shown.update(set(example.labels))
    return [*chosen.values()]


def _asked(example: Example) -> tuple[str, ...]:
    return example.text, example.query, *example.options


def _wording(example: Example) -> tuple[str, ...]:
    """The same for editions that differ in punctuation, spacing, script or the order of the options."""
    return tuple(sorted("".join(map(folded, re.sub(r"\W", "", part))) for part in _asked(example)))


def _length(example: Example) -> int:
    return sum(map(len, _asked(example)))


def _draw(purpose: str, seed: int, example: Example) -> str:
    return fingerprint(purpose, seed, _asked(example), example.gold)
