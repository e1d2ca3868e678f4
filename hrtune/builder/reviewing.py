"""Questions as a reviewer sees them, and as the reviews leave them."""

from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase

from closeread.ledger import Ledger
from closeread.questions import Question
from closeread.reviews import Edit, Outcome, Review
from hrtune.builder.quotes import similarity
from hrtune.chains import format_chain
from hrtune.hrbench import HistoryQuestion, split_sources

STAGE, CHAIN_STAGE = "review", "chains"
_SHOWN = ("year_from", "model")


def for_review(question: HistoryQuestion) -> Question:
    """With its chains, which the grade for reliability is of."""
    asked, made = question.question(), question.provenance
    tags = {"paper": question.paper, **asked.tags} | {name: made[name] for name in _SHOWN if name in made}
    chains = zip(ascii_uppercase, map(format_chain, question.chains), strict=False)
    background = {f"chain {letter}": chain for letter, chain in chains}
    return replace(asked, id=made.get("id", ""), tags=tags, background=background)


def apply_reviews(
    questions: Sequence[HistoryQuestion],
    reviews: Sequence[Sequence[Review]],
    ledger: Ledger,
    min_reviewers: int,
    min_reliability: int,
) -> list[HistoryQuestion]:
    """The questions that their `Outcome` keeps, as it leaves them."""
    kept = []
    for question, its_reviews in zip(questions, reviews, strict=True):
        name = question.provenance.get("id", question.place)
        outcome = Outcome(its_reviews, min_reviewers)
        edit, reliability, reviewers = outcome.edit, outcome.reliability, len(outcome.decisions)
        if outcome.state == "rejected":
            comments = "; ".join(f"{review.reviewer}: {review.comment}" for review in outcome.rejections)
            ledger.drop(STAGE, name, "rejected", comments)
        elif outcome.state == "too_few_reviewers":
            ledger.drop(STAGE, name, "too few reviewers", f"{reviewers} of {min_reviewers}")
        elif reliability and reliability < min_reliability:
            ledger.drop(STAGE, name, "graded unreliable", f"{reliability}, and {min_reliability} is needed")
        elif not (final := _edited(question, edit) if edit else question):
            advice = "it needs 史料1：, 史料2： and so on, each opening a line, and no blank option"
            ledger.drop(STAGE, name, "the edit cannot be read", advice)
        else:
            if question.chains and not final.chains:
                ledger.drop(CHAIN_STAGE, name, "the edit changed what they argue", "it is still scored")
            provenance = {**question.provenance, "review": outcome.state, "reviewers": str(reviewers)}
            kept.append(
                replace(final, difficulty=outcome.difficulty, reliability=reliability, provenance=provenance)
            )
    ledger.close(STAGE, len(kept))
    ledger.close(CHAIN_STAGE, sum(bool(question.chains) for question in kept))
    return kept


def _edited(question: HistoryQuestion, edit: Edit) -> HistoryQuestion | None:
    """The chains stay through a rewording, but not once the answer, a source or an option is another."""
    sources, options = split_sources(edit.passage), tuple(option.strip() for option in edit.options)
    if not (sources and all(sources) and all(options)):
        return None
    answer = "".join(sorted(set(edit.answer)))
    holds = (
        answer == question.answer
        and _reworded(question.sources, sources)
        and _reworded(question.options, options)
    )
    chains = question.chains if holds else ()
    return replace(
        question, sources=sources, options=options, answer=answer, stem=edit.question, chains=chains
    )


def _reworded(before: Sequence[str], after: Sequence[str]) -> bool:
    """Whether each text is still more like its own earlier form than any other, and half like it."""
    return len(before) == len(after) and all(
        similarity(old, new) >= max(0.5, *(similarity(other, new) for other in before))
        for old, new in zip(before, after, strict=True)
        if old != new
    )
