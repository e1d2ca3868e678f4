"""A task's labels: found in its data where none are listed, spelt one way, and counted."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from closeread.letters import simplified
from rpgcm.tasks.task import Example, Task
from runkit.errors import UserError
from runkit.files.names import plain, visible

log = logging.getLogger(__name__)

MAX_LABELS = 10_000  # more are a sign that the wrong column is being read
_MOST_SHOWN = 40
# What programs and people write for no value: NaN, null, NA, n/a, #REF! and the like.
NO_VALUE = re.compile(r"nan|-?inf(inity)?|null|<na>|#?n[/.]?a\.?|#[a-z/0]+[!?]|\\n")
_DASH = re.compile(r"[-–—−_/\\?.…]*")
_NUMBER = re.compile(r"-?[\d,.]+%?")


def find_labels(task: Task, examples: Iterable[Example]) -> list[str]:
    """`task.labels`, or each as it is first spelt. With no list to check them by, a slip would be a class."""
    if task.labels:
        return list(task.labels)
    firsts: dict[str, tuple[str, str]] = {}  # each one's spelling and place
    counts: Counter[str] = Counter()
    for example in examples:
        for label in example.labels:
            key = _key(label)
            firsts.setdefault(key, (_tidy(label), example.place))
            counts[key] += 1
        if len(firsts) > MAX_LABELS:
            raise UserError(f"{example.place}: more than {MAX_LABELS:,} labels: check task.columns.label")
    strays = _strays(counts)
    dash_is_label = task.head == "marks" or "+" in counts
    for key, (label, place) in firsts.items():
        if key in strays or NO_VALUE.fullmatch(key) or (_DASH.fullmatch(key) and not dash_is_label):
            raise UserError(
                f"{place}: {label!r} is no label: mend the row, or list the labels in task.labels"
            )
    if once := [firsts[key] for key, count in counts.items() if count == 1]:
        label, place = once[-1]
        log.warning("%s: %r is one of %d label(s) that occur only once", place, label[:40], len(once))
    return sorted((label for label, _ in firsts.values()), key=plain)


def spelt(task: Task, examples: Sequence[Example], labels: Sequence[str]) -> list[Example]:
    """With each label as the task spells it. Listed labels may differ in script alone, as 后 and 後 do."""
    exact = {plain(label): label for label in labels}
    loose = {_key(label): label for label in reversed(labels)}
    others: dict[str, str] = {}

    def spell(label: str, example: Example) -> str:
        if (known := exact.get(plain(label))) is not None:
            return known
        if (known := loose.get(_key(label))) is None:
            listed = ", ".join([*labels[:20], "..."] if len(labels) > 20 else labels)
            origin = "" if task.labels else ", which the training data has; task.labels can list more"
            raise UserError(f"{example.place}: the label {label[:40]!r} is not one of {listed}{origin}")
        others[label] = known
        return known

    def respell(example: Example) -> Example:
        if isinstance(example.gold, tuple):
            return replace(example, gold=tuple((a, b, spell(kind, example)) for a, b, kind in example.gold))
        return example if example.options else replace(example, gold=spell(example.gold, example))

    respelt = list(map(respell, examples))
    if others:
        changes = ", ".join(f"{label} as {known}" for label, known in others.items())
        log.info("%s: reading %s. List both in task.labels to keep them apart", task.name, changes)
    return respelt


def show_counts(task: Task, labels: Sequence[str], train: Sequence[Example], test: Sequence[Example]) -> None:
    """The commonest first. Of very many labels, the rarest are shown too, since a slip would be there."""
    if not labels:
        return
    trained, scored = (Counter(label for row in part for label in row.labels) for part in (train, test))
    ordered = sorted(labels, key=lambda label: -trained[label])
    cells = [f"{label} {trained[label]:,}/{scored[label]:,}" for label in ordered]
    if len(cells) > _MOST_SHOWN:
        cells = [*cells[: _MOST_SHOWN // 2], "...", *cells[-_MOST_SHOWN // 2 :]]
    log.info("%s: %d labels, as counted in training/scoring: %s", task.name, len(labels), ", ".join(cells))


def _strays(counts: Counter[str]) -> set[str]:
    """Numbers among labels that are words, or words among numbers, where none of them occurs twice."""
    numbers = set(filter(_NUMBER.fullmatch, counts))
    for usual in (numbers, counts.keys() - numbers):
        odd = counts.keys() - usual
        if len(usual) > 1 and any(counts[key] > 1 for key in usual) and all(counts[key] == 1 for key in odd):
            return odd
    return set()


@cache
def _tidy(label: str) -> str:
    """Without a full stop that was typed after it, and with a whole number in its shortest form."""
    if re.fullmatch(r"-?\d\.?\d*e\+\d\d", text := plain(label)):  # 1E+00
        text = plain(float(text))
    if text.lstrip("-").isdigit():
        return text
    return re.sub(r"(?<=\w)[.。．]$", "", visible(label))


@cache
def _key(label: str) -> str:
    return simplified(plain(_tidy(label)))
