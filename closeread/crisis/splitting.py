"""Three parts with no passage in two of them, and as many answers at each letter as can be."""

from collections import Counter
from collections.abc import Sequence

from closeread.options import keeps_its_order, reorder
from closeread.questions import Question
from runkit.errors import UserError
from runkit.files.cache import fingerprint
from runkit.files.splits import take

LETTERS = "ABCD"
PARTS = ("train", "dev", "test")


def split(questions: Sequence[Question], dev: float, test: float, seed: int) -> dict[str, list[Question]]:
    """`dev` and `test` are shares of the questions. Groups stay whole."""
    tested, rest = take(questions, max(round(test * len(questions)), 1), f"test {seed}")
    held, rest = take(rest, max(round(dev * len(questions)), 1), f"dev {seed}")
    if not rest:
        groups = len({question.group for question in questions})
        raise UserError(
            f"{len(questions)} question(s) on {groups} different passage(s) are left, too few for three parts"
        )
    return dict(zip(PARTS, (rest, held, tested), strict=True))


def balance(questions: Sequence[Question], seed: int) -> list[Question]:
    """Those that refer to their options stay as they are, and the others make up for them.

    Options often follow the passage. A swap would leave the right one out of step, and so would moving only
    a letter's surplus. So all are rotated, each to a letter that does not depend on the one that it had.
    """
    balanced = list(questions)
    fixed = [keeps_its_order(question) for question in questions]
    counts = Counter(question.answer for question, stays in zip(questions, fixed, strict=True) if stays)
    free = (number for number, stays in enumerate(fixed) if not stays)
    for number in sorted(free, key=lambda number: fingerprint(seed, questions[number].id)):
        letter = min(LETTERS, key=counts.__getitem__)
        counts[letter] += 1
        shift = LETTERS.index(questions[number].answer) - LETTERS.index(letter)
        balanced[number] = reorder(questions[number], [(place + shift) % 4 for place in range(4)])
    return balanced
