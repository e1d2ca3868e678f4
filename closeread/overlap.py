"""Questions that would give one another away.

Exam questions are copied from site to site with other punctuation, notes and excerpts, so they are compared
by runs of characters and not by equality.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from scipy.cluster.hierarchy import DisjointSet

from closeread.letters import letters
from closeread.questions import Question

RUN = 8  # characters
# Shares of the shorter text's runs. Groups need the higher one, or they would chain into a few large ones.
OVERLAP, COPY = 0.2, 0.5
BOILERPLATE = 50  # a run that more texts have is an instruction, such as 阅读下面的文言文


def find_overlap(train: Sequence[Question], test: Sequence[Question]) -> list[set[int]]:
    """For each training question, the test questions that have much of its passage or of its options."""
    found: list[set[int]] = [set() for _ in train]
    parts: list[Callable[[Question], str]] = [lambda q: q.passage, lambda q: "".join(q.options)]
    for part in parts:
        ours, theirs = ((_runs(part(question)) for question in side) for side in (train, test))
        for matches, more in zip(found, _matches(ours, theirs, OVERLAP, len(test)), strict=True):
            matches |= more
    return found


def group_copies(questions: Sequence[Question]) -> list[Question]:
    """With one group for all whose passages are copies of one another, so that no split separates them."""
    passages = {question.group: question.passage for question in questions}
    groups = sorted(passages)
    # A quarter of a long text's runs will do, chosen by their content so that copies keep the same ones.
    runs = [{run for run in _runs(passages[group]) if ord(run[0]) % 4 == 0} for group in groups]
    matches = _matches(runs, runs, COPY, BOILERPLATE)
    return join_groups(questions, ((groups[a], groups[b]) for a, found in enumerate(matches) for b in found))


def join_groups(questions: Sequence[Question], links: Iterable[tuple[str, str]]) -> list[Question]:
    names = joined_names((question.group for question in questions), links)
    return [replace(question, assigned_group=names[question.group]) for question in questions]


def joined_names(names: Iterable[str], links: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Groups that are linked, directly or not, become one. It takes the least of their names."""
    groups = DisjointSet(names)
    for one, other in links:
        groups.merge(one, other)
    least = {root: min(groups.subset(root)) for root in {groups[group] for group in groups}}
    return {group: least[groups[group]] for group in groups}


def _runs(text: str) -> set[str]:
    text = letters(text)
    return {text[start : start + RUN] for start in range(len(text) - RUN + 1)}


def _matches(
    ours: Iterable[set[str]], theirs: Iterable[set[str]], share: float, most_holders: int
) -> Iterator[set[int]]:
    """For each of our texts, the numbers of theirs that it shares enough runs with."""
    holders: dict[str, list[int]] = {}
    sizes = []
    for number, runs in enumerate(theirs):
        sizes.append(len(runs))
        for run in runs:
            holders.setdefault(run, []).append(number)
    for runs in ours:
        lists = (holders.get(run, ()) for run in runs)
        shared = Counter(number for numbers in lists if len(numbers) <= most_holders for number in numbers)
        yield {number for number, count in shared.items() if count >= share * min(len(runs), sizes[number])}
