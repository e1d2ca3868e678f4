"""Three wrong options for a question, written by a model and checked against all the essays on a passage."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, Field

from closeread.kristeva.drafts import WRONG, Draft, device, fact, sentence
from closeread.kristeva.names import Names
from closeread.kristeva.readings import Line
from closeread.kristeva.words import covered, quote, words
from closeread.ledger import REASONS, Ledger
from closeread.llm import Asker, Rejection

STAGE = "questions"
_STRETCH = 2.5  # how many times longer or shorter than the right option, give or take two words
_APART = 1.5  # the same, for the nearest of the three
_LEAD = re.compile(r"^(?:[1-9][.)]|\(?[A-D]\)|[A-D]\.(?! [A-Z]\.)|[-•]) ")
_ON_OTHERS = re.compile(r"\b(?:all|none|both|neither) of (?:the above|these)\W*$", re.I)
_KINDS = {
    "Q1": "the name of another device, which a hasty reader might choose but which is not at work there",
    "Q2": "other words of the passage, copied exactly, in which that device is not at work",
    "Q3": "a sentence that mistakes what the device is made of",
    "Q4": "a sentence that gives the device a purpose which the passage supports less well",
    "Q6": "a sentence that gives the device a significance which the passage supports less well",
    "Q7": 'a fact that bears less on the passage, after its kind and a colon, as in "Cultural: ..."',
    "Q9": "a sentence that gives the context a significance which the passage supports less well",
    "Q11": "a sentence that links the same feature and context less convincingly",
}


class Distractors(BaseModel):
    distractors: Annotated[list[Line], Field(min_length=WRONG, max_length=10)]


def prompt(draft: Draft, also_right: Sequence[str]) -> str:
    avoid = "".join(f"\nAlso right, so not to be used or reworded: {text}" for text in also_right[:12])
    return f"""You are writing the wrong options of a multiple-choice question on this passage.

<passage>
{draft.passage}
</passage>

Question: {draft.stem}
Right answer: {draft.right}{avoid}

Write three different wrong options. Each is {_KINDS[draft.type]}. Give each the length, build and tone of \
the right answer, so that only close reading tells them from it.

Reply with one JSON object, and nothing else: {{"distractors": ["", "", ""]}}"""


def write_distractors(
    drafts: Sequence[Draft], known: Sequence[Draft], names: Names, asker: Asker, ledger: Ledger, tries: int
) -> dict[str, list[str]]:
    """By the draft's id. `known` has every draft, since what any essay says is right is no distractor."""
    answers: dict[object, set[str]] = defaultdict(set)
    for draft in known:
        for key in _filed_under(draft):
            answers[key].add(draft.right)
    rights = [sorted({text for key in _sought(d) for text in answers[key]} - {d.right}) for d in drafts]
    found: dict[str, list[str]] = {}

    def check(index: int, form: Distractors) -> str | None:
        draft, kept, faults = drafts[index], list[str](), []
        for number, text in enumerate(form.distractors, 1):
            option = _option(draft, _LEAD.sub("", text))
            if fault := _fault(draft, option, rights[index], kept, names):
                faults.append(f"option {number} {fault}")
            elif option:
                kept.append(option)
        if len(kept) < WRONG:
            return "; ".join(faults)
        lengths, right = [len(words(option)) for option in kept[:WRONG]], len(words(draft.right))
        if right > _APART * max(lengths) + 2 or min(lengths) > _APART * right + 2:
            return f"all are much {'shorter' if right > lengths[0] else 'longer'} than the right answer"
        found[draft.id] = kept[:WRONG]
        return None

    replies = asker.fill([*map(prompt, drafts, rights)], Distractors, check, tries)
    for draft, reply in zip(drafts, replies, strict=True):
        if isinstance(reply, Rejection):
            ledger.drop(STAGE, draft.id, REASONS[reply.kind], names.hide(reply.cause))
    return found


def _sought(draft: Draft) -> list[object]:
    """Where its other right answers are: with its stem, or, for a device, with the words that it is in."""
    if draft.type != "Q1" or not draft.feature:
        return [(draft.passage, draft.type, words(draft.stem))]
    return [(draft.passage, at) for at in covered(draft.feature.location, draft.passage) or ["anywhere"]]


def _filed_under(draft: Draft) -> list[object]:
    return _sought(draft) + [(draft.passage, "anywhere")] * (draft.type == "Q1")


def _option(draft: Draft, text: str) -> str | None:
    """Written as the right one is, or None if it cannot be."""
    if not words(text):
        return None
    if draft.type == "Q2":
        return (quotation := quote(text, draft.passage)) and f"“{quotation}”"
    if draft.type == "Q7":
        parts = re.fullmatch(r"([\w /-]{3,30}): ?(.*\w.*)", text)
        return fact(parts[1], parts[2]) if parts else None
    return device(text) if draft.type == "Q1" else sentence(text)


def _fault(draft: Draft, option: str | None, others: Sequence[str], kept: Sequence[str], names: Names) -> str:
    """It never quotes the option, since it may end up in dropped.jsonl."""
    if option is None:
        shapes = {"Q2": "is not the passage's exact words", "Q7": "does not open with its kind and a colon"}
        return shapes.get(draft.type, "is blank")
    own, rights = words(option), [draft.right, *others]
    if names.are_in(option, draft.passage):
        return "has a personal name that may not be used"
    if own in map(words, kept):
        return "repeats another"
    if _ON_OTHERS.search(option):
        return "refers to the other options"
    if own in map(words, rights):
        return "is a right answer"
    if draft.type == "Q1":  # "rhyme" is not wrong where "internal rhyme" is right
        if any(set(own) <= set(words(right)) or set(words(right)) <= set(own) for right in rights):
            return "is a kind of a right answer, or includes it"
    elif draft.type == "Q2":
        place = covered(option, draft.passage)
        if any(place & covered(right, draft.passage) for right in rights):
            return "overlaps a right answer"
        if ("…" in option) != ("…" in draft.right):
            return 'must be in pieces, with " … " between them, if the right answer is, and otherwise in one'
    shorter, longer = sorted([len(own), len(words(draft.right))])
    return "is far from the right answer's length" * (longer > _STRETCH * shorter + 2)
