"""One of each question, whose copies differ in punctuation, wording and the order of their options."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import permutations

from closeread.ledger import Ledger
from closeread.letters import letters
from closeread.overlap import find_overlap, join_groups
from closeread.questions import Question
from closeread.virtual.polarity import asks_for_the_wrong_one

ALIKE = 0.5  # Dice's coefficient of two options' pairs of characters
_SHORT = 60  # characters in all the options. Shorter ones, such as four names, suit many questions


def join_overlapping(questions: Sequence[Question]) -> list[Question]:
    """With one group for all that share a fifth of a passage, or of their long options."""
    firsts: dict[str, int] = {}
    pairs = [(n, firsts.setdefault(q.passage, n)) for n, q in enumerate(questions) if q.passage]
    # A passage is compared once, or the time would grow with the square of its questions.
    compared = [
        replace(
            q,
            passage=q.passage if firsts.get(q.passage) == n else "",
            options=() if _is_short(q) else q.options,
        )
        for n, q in enumerate(questions)
    ]
    pairs += [(a, b) for a, found in enumerate(find_overlap(compared, compared)) for b in found]
    return join_groups(questions, ((questions[a].group, questions[b].group) for a, b in pairs))


def deduplicate(questions: Sequence[Question], ledger: Ledger) -> list[Question]:
    """The first copy stays, among those with the answer that most give. With no such answer, none does."""
    # By group: a question's copies, each with its answer as a place among the first one's options.
    families: dict[str, list[list[tuple[Question, int]]]] = defaultdict(list)
    for question in join_overlapping(questions):
        right = "ABCD".index(question.answer)
        for copies in families[question.group]:
            if order := _matched(question, copies[0][0]):
                copies.append((question, order[right]))
                break
        else:
            families[question.group].append([(question, right)])
    kept = [q for group in families.values() for copies in group if (q := _survivor(copies, ledger))]
    ledger.close("deduplicate", len(kept))
    return kept


def _survivor(copies: Sequence[tuple[Question, int]], ledger: Ledger) -> Question | None:
    [(answer, votes)] = Counter(answer for _, answer in copies).most_common(1)
    if 2 * votes <= len(copies):
        for number, (question, _) in enumerate(copies):
            ledger.drop("deduplicate", question.place, "its copies disagree", copies[number - 1][0].place)
        return None
    kept = next(question for question, own in copies if own == answer)
    for question, own in copies:
        if question is not kept:
            reason = "copy" if own == answer else "copy with an outvoted answer"
            ledger.drop("deduplicate", question.place, reason, kept.place)
    return kept


def _matched(ours: Question, theirs: Question) -> tuple[int, ...] | None:
    """Where each of our options is among theirs, if the two are one question."""
    if _is_short(ours) or _is_short(theirs):
        stems = [_bare(question.stem) for question in (ours, theirs)]
        own, other = ([_bare(option) for option in question.options] for question in (ours, theirs))
        return tuple(map(other.index, own)) if stems[0] == stems[1] and sorted(own) == sorted(other) else None
    alike = [[_dice(_pairs(a), _pairs(b)) for b in theirs.options] for a in ours.options]
    if min(map(max, alike)) < ALIKE:
        return None
    if asks_for_the_wrong_one(ours.stem) != asks_for_the_wrong_one(theirs.stem):
        return None
    order = max(permutations(range(4)), key=lambda order: sum(alike[a][b] for a, b in enumerate(order)))
    return order if all(alike[a][b] >= ALIKE for a, b in enumerate(order)) else None


def _is_short(question: Question) -> bool:
    return sum(map(len, question.options)) < _SHORT


def _bare(text: str) -> str:
    """Slashes stay, since the options of a question on punctuation differ in nothing else."""
    return "/".join(letters(part, digits=True) for part in text.split("/"))


@lru_cache(maxsize=2**12)
def _pairs(text: str) -> frozenset[str]:
    text = _bare(text)
    return frozenset(text[start : start + 2] for start in range(max(len(text) - 1, 1)))


def _dice(ours: frozenset[str], theirs: frozenset[str]) -> float:
    return 2 * len(ours & theirs) / (len(ours) + len(theirs))
