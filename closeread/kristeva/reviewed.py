"""A file of questions as the reviews beside it leave it, and the answers that people gave blind."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from closeread.kristeva.kinds import TYPES
from closeread.questions import Question
from closeread.reviews import QUESTIONS, REVIEWS, latest_edit, read_reviews, wording
from closeread.sources import read_questions
from runkit.errors import UserError
from runkit.records import plain


@dataclass
class Reviewed:
    questions: list[Question] = field(default_factory=list)
    answers: dict[str, dict[str, str]] = field(default_factory=dict)  # by signature, and then by person
    counts: Counter[str] = field(default_factory=Counter)


def read_reviewed(path: Path, min_reviewers: int = 0, drop_dependents: bool = False) -> Reviewed:
    """One rejection rejects, and the latest edit stands.

    Args:
        drop_dependents: Also leave out what states the answer of a question that was rejected, or that
            was given another answer.
    """
    file = path / QUESTIONS if path.is_dir() else path
    questions, result = [*map(_typed, read_questions(file))], Reviewed()
    kept, doubted = [], set()
    for question, reviews in zip(questions, read_reviews(file.with_name(REVIEWS), questions), strict=True):
        decisions = [review for review in reviews if review.verdict != "answer"]
        edit = latest_edit(reviews)
        final = question
        if edit:
            final = replace(question, stem=edit.question, **edit.model_dump(exclude={"question"}))
        rejected = any(review.verdict == "reject" for review in decisions)
        if rejected or _right(final) != _right(question):
            doubted.add(question.id)
        if rejected:
            result.counts["rejected"] += 1
        elif len(final.answer) > 1:
            result.counts["edited_to_several_answers"] += 1
        elif len(decisions) < min_reviewers:
            result.counts["too_few_reviewers"] += 1
        else:
            kept.append(final)
            result.counts["edited" if edit else "accepted" if decisions else "unreviewed"] += 1
            blind = {}
            for review in reviews:
                if review.answer and wording(review.edit or question) == wording(final):
                    blind[review.reviewer] = review.answer
                elif review.answer:
                    result.counts["answers_before_an_edit"] += 1
            if blind:
                result.answers[final.signature] = blind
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
