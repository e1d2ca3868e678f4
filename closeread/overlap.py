"""Training questions that would give test questions away.

Exam questions are copied from site to site with other punctuation, notes and excerpts, so they are compared
by runs of Han characters and not by equality.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from opencc import OpenCC

from closeread.questions import Question

RUN = 8  # characters
THRESHOLD = 0.2  # share of the shorter text's runs


def find_overlap(train: Sequence[Question], test: Sequence[Question]) -> list[set[int]]:
    """For each training question, the test questions that have much of its passage or of its options."""
    simplify = OpenCC("t2s").convert

    def runs(text: str) -> set[str]:
        letters = re.sub(r"[\W\d_]+", "", simplify(text))
        return {letters[start : start + RUN] for start in range(len(letters) - RUN + 1)}

    found: list[set[int]] = [set() for _ in train]
    parts: list[Callable[[Question], str]] = [lambda q: q.passage, lambda q: "".join(q.options)]
    for part in parts:
        holders: dict[str, list[int]] = {}
        sizes = []
        for number, question in enumerate(test):
            sizes.append(len(theirs := runs(part(question))))
            for run in theirs:
                holders.setdefault(run, []).append(number)
        for matches, question in zip(found, train, strict=True):
            ours = runs(part(question))
            shared = Counter(number for run in ours for number in holders.get(run, ()))
            matches |= {n for n, count in shared.items() if count >= THRESHOLD * min(len(ours), sizes[n])}
    return found
