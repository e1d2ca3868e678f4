"""A file of questions as the reviews beside it leave it, and the answers that people gave blind."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from closeread.kristeva.kinds import TYPES
from closeread.questions import Question
from closeread.reviews import QUESTIONS, REVIEWS, Outcome, read_reviews, wording
from closeread.sources import read_questions
from runkit.errors import UserError
from runkit.files.names import plain
from runkit.files.text_files import UTF8


@dataclass
class Reviewed:
    questions: list[Question] = field(default_factory=list)
    answers: dict[str, dict[str, str]] = field(default_factory=dict)  # by signature, and then by person
    counts: Counter[str] = field(default_factory=Counter)


def read_reviewed(
    path: Path, min_reviewers: int = 0, drop_dependents: bool = False, encoding: str = UTF8
) -> Reviewed:
    """The questions that their `Outcome` keeps, as it leaves them.

    Args:
        drop_dependents: Also leave out what states the answer of a question that was rejected, or that
            was given another answer.
        encoding: Of a file that `path` names. A builder's folder is always in UTF-8.
    """
    file = path / QUESTIONS if path.is_dir() else path
    questions, result = [*map(_typed, read_questions(file, UTF8 if path.is_dir() else encoding))], Reviewed()
    kept, doubted = [], set()
    for question, reviews in zip(questions, read_reviews(file.with_name(REVIEWS), questions), strict=True):
        outcome, final = Outcome(reviews, min_reviewers), question
        if edit := outcome.edit:
            final = replace(question, stem=edit.question, **edit.model_dump(exclude={"question"}))
        if outcome.rejections or _right(final) != _right(question):
            doubted.add(question.id)
        has_several = len(final.answer) > 1 and not outcome.rejections
        state = "edited_to_several_answers" if has_several else outcome.state
        result.counts[state] += 1
        if state not in ("edited", "accepted", "unreviewed"):
            continue
        kept.append(final)
        for review in reviews:
            if review.answer and wording(review.edit or question) == wording(final):
                result.answers.setdefault(final.signature, {}).setdefault(review.reviewer, review.answer)
            elif review.answer:
                result.counts["answers_before_an_edit"] += 1
    for question in kept:
        is_dependent = bool(doubted & set(question.tags.get("depends_on", "").split()))
        result.counts["dependent"] += is_dependent
        if not (is_dependent and drop_dependents):
            result.questions.append(question)
    return result


def _typed(question: Question) -> Question:
    kind = f"Q{plain(question.tags.get('type', '')).removeprefix('q').strip()}"
    if kind not in TYPES:
        raise UserError(f"{question.place}: its `type` must be one of Q1 to Q11: task=exam needs none")
    if len(question.answer) > 1:
        raise UserError(f"{question.place}: the answer is {question.answer}, and only one may be right")
    return replace(question, tags={**question.tags, "type": kind})


def _right(question: Question) -> list[str]:
    return [question.options[ord(letter) - ord("A")] for letter in question.answer]
