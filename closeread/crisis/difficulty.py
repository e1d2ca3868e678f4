"""How hard a question is for a model: the cross-entropy of its first token, over the four letters."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from closeread.crisis.splitting import LETTERS
from closeread.ledger import FAILED, Ledger
from closeread.llm import Asker
from closeread.options import lettered
from closeread.questions import Question
from runkit.errors import UserError
from runkit.records import plain

LEVELS = ("simple",) * 3 + ("medium",) * 5 + ("hard",) * 2  # by tenth
_LEAST = 0.001  # of the first token's probability. A model that opens with <think> lists letters far below it
_TAGS = ("difficulty", "difficulty_by", "loss", "rater_answer")


def prompt(question: Question) -> str:
    rule = "根据上文作答。你的回复只能是一个字母：A、B、C 或 D。"
    return "\n\n".join([question.passage, question.stem, lettered(question.options), rule])


def rate(questions: Sequence[Question], llm: Asker, ledger: Ledger) -> list[Question]:
    """Ranks from two models do not mix, so a difficulty that a question came with is replaced."""
    replies = llm.ask(list(map(prompt, questions)), max_tokens=1, temperature=0.0, top_logprobs=20)
    rated = []
    for question, reply in zip(questions, replies, strict=True):
        if chances := letter_logprobs(reply.logprobs):
            rated.append((-chances[question.answer], question.id, max(chances, key=chances.__getitem__)))
        elif reply.status == "failed":
            ledger.drop("difficulty", question.id, FAILED, reply.error)
        else:
            ledger.drop("difficulty", question.id, "no letter among the likeliest tokens", reply.text)
    ledger.close("difficulty", len(rated))
    if not rated and any(reply.status != "failed" for reply in replies):
        raise UserError(
            f"llm.model={llm.model}: opens no reply with a letter, so it cannot rate difficulty: "
            "use a model that does not reason first, or take difficulty out of annotate"
        )
    tags = {
        name: dict(
            zip(_TAGS, (LEVELS[10 * rank // len(rated)], llm.model, f"{loss:.4f}", answer), strict=True)
        )
        for rank, (loss, name, answer) in enumerate(sorted(rated))
    }
    return [
        replace(q, tags={tag: text for tag, text in q.tags.items() if tag not in _TAGS} | tags.get(q.id, {}))
        for q in questions
    ]


def letter_logprobs(logprobs: Mapping[str, float]) -> dict[str, float] | None:
    """The paper's equation 2, from the likeliest first tokens. None if the letters have next to no chance.

    A letter's spellings, such as "A" and " A", add up. A letter that is not listed gets the most that it
    can have: that of the last token listed, or all that the list leaves over if that is less.
    """
    chances = {token: max(math.exp(value), 1e-30) for token, value in logprobs.items()}
    found: dict[str, float] = {}
    for token, chance in chances.items():
        if (letter := plain(token).strip("().、:*").upper()) in tuple(LETTERS) and not token.islower():
            found[letter] = found.get(letter, 0) + chance
    if sum(found.values()) < _LEAST:
        return None
    unlisted = min(*chances.values(), max(1 - sum(chances.values()), 1e-9))  # the sum is rounded
    found |= {letter: unlisted for letter in LETTERS if letter not in found}
    return {letter: math.log(chance / sum(found.values())) for letter, chance in found.items()}
