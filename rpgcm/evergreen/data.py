"""The questions that EVERGREEN trains on and is scored on, and an account of those that it leaves out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from closeread.letters import letters
from closeread.overlap import find_overlap, group_copies
from closeread.questions import Question
from rpgcm.evergreen.branches import is_answerable
from runkit.errors import UserError
from runkit.files.cache import fingerprint
from runkit.files.splits import at_most, hold_out

_CRISIS = "ab1bb05777966b32"  # the fingerprint of its test split


@dataclass(frozen=True)
class QuestionSplits:
    train: list[Question]
    heldout: list[Question]
    test: list[Question]
    counts: dict[str, int]  # of the training questions: how many were read, and how many each step left out
    is_crisis: bool  # whether the scored questions are the 442 of CRISIS's test split, and no others

    def signature(self) -> str:
        """Of what is trained on. The scored questions may change, as long as they overlap no more of it."""
        return fingerprint([[question.signature for question in part] for part in (self.train, self.heldout)])


def as_read(question: Question, passage: str) -> Question:
    """With the original or the translation as its passage, and the same group for both."""
    text = question.translation if passage == "translation" else question.passage
    return replace(question, passage=text, assigned_group=question.group)


def scorable(questions: Sequence[Question], passage: str) -> list[Question]:
    """A question that is to be scored is never left out."""
    read = [as_read(question, passage) for question in questions]
    if unfit := next((question for question in read if not is_answerable(question)), None):
        needed = "a translation" if passage == "translation" else "a passage"
        raise UserError(f"{unfit.place}: EVERGREEN needs {needed}, 4 options and one right answer")
    return read


def choose_questions(
    train: Sequence[Question],
    test: Sequence[Question],
    *,
    passage: str,
    heldout: float,
    max_train: int | None,
    max_test: int | None,
) -> QuestionSplits:
    scored = scorable(at_most(test, max_test), passage)
    train = group_copies(train)
    leaking = {
        question.group for question, matches in zip(train, find_overlap(train, test), strict=True) if matches
    }
    apart = [question for question in train if question.group not in leaking]
    fit = [question for question in apart if is_answerable(as_read(question, passage))]
    distinct = list({(q.group, letters("".join(q.options)) or q.options): q for q in fit}.values())
    counts = {
        "read": len(train),
        "overlapping": len(train) - len(apart),
        "unfit": len(apart) - len(fit),
        "repeated": len(fit) - len(distinct),
    }
    if not distinct:
        raise UserError(
            f"of {len(train)} training questions, {counts['overlapping']} overlap the scored ones and the "
            f"others lack 4 options, one answer or the {passage} passage: set data.path to other questions"
        )
    parts = hold_out(at_most(distinct, max_train), heldout)
    trained, held = ([as_read(question, passage) for question in part] for part in parts)
    is_crisis = len(scored) == len(test) and fingerprint(sorted((q.group, q.answer) for q in test)) == _CRISIS
    return QuestionSplits(trained, held, scored, counts, is_crisis)
