"""Three wrong options for a question, which a model picks from the answers to other questions, or writes.

A model that knows the poem sees through a false statement about it, even with no passage and no question.
So a wrong option is true, and is the answer to something else.
"""

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Annotated

from pydantic import BaseModel, Field

from closeread.kristeva.drafts import WRONG, Draft, device, fact, sentence
from closeread.kristeva.names import Names
from closeread.kristeva.notes import Line
from closeread.kristeva.words import covered, quote, words
from closeread.ledger import REASONS, Ledger
from closeread.llm import Asker, Rejection
from runkit.files.cache import fingerprint

STAGE = "questions"
_STRETCH = 2.5  # how many times longer or shorter than the right option, give or take two words
_APART = 1.5  # the same, for the nearest of the three
_LEAD = re.compile(r"^(?:[1-9][.)]|\(?[A-D]\)|[A-D]\.(?! [A-Z]\.)|[-•]) ")
_ON_OTHERS = re.compile(r"\b(?:all|none|both|neither) of (?:the above|these)\W*$", re.I)
_MOST_OFFERED = 6  # answers to other questions
_KINDS = {
    "Q1": "the name of a device that critics often find in poems, but which is not at work there",
    "Q2": "other words of the passage, copied exactly, that a critic would quote for some other device",
    "Q3": "a sentence that truly says what some other device in the passage is made of",
    "Q4": "a sentence that gives the true purpose of some other device in the passage",
    "Q6": "a sentence that gives the true significance of some other device in the passage",
    "Q7": "a true fact that a critic would cite to explain some other poem, after its kind and a colon, as "
    'in "Cultural: ..."',
    "Q9": "a sentence that truly says why some other outside fact matters to the passage",
    "Q11": "a sentence that truly links some other feature of the passage to some other outside fact",
}


class Distractors(BaseModel):
    distractors: Annotated[list[Line], Field(min_length=WRONG, max_length=10)]


def _longer(draft: Draft) -> int:
    """How many wrong options are to be longer than the right one. By lot, so that length tells nothing."""
    return int(fingerprint(draft.id), 16) % (WRONG + 1)


def _lengths(draft: Draft) -> str:
    longer = _longer(draft)
    shares = {0: "all three a little shorter", WRONG: "all three a little longer"}
    wanted = shares.get(longer, f"{longer} a little longer and {WRONG - longer} a little shorter")
    return f"The right answer has {len(draft.right)} characters. Make {wanted}."


def prompt(draft: Draft, also_right: Sequence[str], offered: Sequence[str]) -> str:
    avoid = "".join(f"\nAlso right, so not to be used or reworded: {text}" for text in also_right[:12])
    listed = "".join(f"\nCandidate: {text}" for text in offered)
    source = (
        f"Take the first candidates below that are clearly wrong here, copied exactly. If fewer than three "
        f"are, write the rest, of about the right answer's length.{listed}"
    )
    return f"""You are choosing the wrong options of a multiple-choice question on this passage.

<passage>
{draft.passage}
</passage>

Question: {draft.stem}
Right answer: {draft.right}{avoid}

Give three different wrong options. Each is {_KINDS[draft.type]}.
- A careful reader must be able to rule each one out as an answer to this question. None may be partly right.
- Somebody who sees only the four options must not be able to tell which is right. So each is as specific, \
as perceptive and as confident as the right answer, and in its style. None is its opposite, or a variation \
on it.
- {source if offered else _lengths(draft)}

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
    offers = _offers(drafts, known, rights, names)
    found: dict[str, list[str]] = {}

    def check(index: int, form: Distractors) -> str | None:
        draft, offered, kept, faults = drafts[index], offers[index], list[str](), []
        for number, text in enumerate(form.distractors, 1):
            option = _option(draft, _LEAD.sub("", text))
            fault = _fault(draft, option, rights[index], kept, names)
            if option and not fault and option not in offered:
                fault = _shape_fault(draft, option)
            if fault:
                faults.append(f"option {number} {fault}")
            elif option:
                kept.append(option)
        if len(kept) < WRONG:
            return "; ".join(faults)

        def miss(three: Sequence[str]) -> int:
            """Answers to other questions are as likely to be longer as shorter, and need no lot."""
            return 0 if offered else abs(sum(len(o) > len(draft.right) for o in three) - _longer(draft))

        three, is_first = min(combinations(kept, WRONG), key=miss), draft.id not in found
        if not set(three) & set(offered) and (fault := _length_fault(draft, three)):
            return fault
        found[draft.id] = list(three)
        if miss(three) and is_first:  # only once, since no device has a shorter name than "pun"
            return f"they have {', '.join(str(len(o)) for o in three)} characters. {_lengths(draft)[:-1]}"
        return None

    replies = asker.fill([*map(prompt, drafts, rights, offers)], Distractors, check, tries)
    for draft, reply in zip(drafts, replies, strict=True):
        if isinstance(reply, Rejection) and draft.id not in found:
            ledger.drop(STAGE, draft.id, REASONS[reply.kind], names.hide(reply.cause))
    return found


def _offers(
    drafts: Sequence[Draft], known: Sequence[Draft], rights: Sequence[Sequence[str]], names: Names
) -> list[list[str]]:
    """Answers to other questions of each draft's type. A device's name or a fact may be from any passage."""

    def shelf(draft: Draft) -> tuple[str, str]:
        return draft.type, "" if draft.type in ("Q1", "Q7") else draft.passage

    answers: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for draft in known:
        answers[shelf(draft)][draft.right] = None
    shelves, offers = {key: sorted(texts) for key, texts in answers.items()}, []
    for draft, others in zip(drafts, rights, strict=True):
        texts, offered = shelves.get(shelf(draft), []), list[str]()
        for text in random.Random(draft.id).sample(texts, min(len(texts), 4 * _MOST_OFFERED)):
            if not _fault(draft, text, others, offered, names):
                offered.append(text)
        offers.append(offered[:_MOST_OFFERED])
    return offers


def _sought(draft: Draft) -> list[object]:
    """Where its other right answers are: with its stem, or, for a device, with the words that it is in."""
    if draft.type != "Q1" or not draft.feature:
        return [(draft.passage, draft.type, words(draft.stem))]
    return [(draft.passage, at) for at in covered(draft.feature.location, draft.passage) or ["anywhere"]]


def _filed_under(draft: Draft) -> list[object]:
    return [*_sought(draft), (draft.passage, "anywhere")] if draft.type == "Q1" else _sought(draft)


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
    return ""


def _shape_fault(draft: Draft, option: str) -> str:
    """Of an option that the model wrote."""
    if draft.type == "Q2" and ("…" in option) != ("…" in draft.right):
        return 'must be in pieces, with " … " between them, if the right answer is, and otherwise in one'
    shorter, longer = sorted([len(words(option)), len(words(draft.right))])
    return "is far from the right answer's length" if longer > _STRETCH * shorter + 2 else ""


def _length_fault(draft: Draft, three: Sequence[str]) -> str:
    lengths, right = [len(words(option)) for option in three], len(words(draft.right))
    if right > _APART * max(lengths) + 2 or min(lengths) > _APART * right + 2:
        return f"all are much {'shorter' if right > lengths[0] else 'longer'} than the right answer"
    return ""
