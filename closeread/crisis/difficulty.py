"""How hard a question is for a model: its cross-entropy over the four letters."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pydantic import BaseModel, NonNegativeFloat

from closeread.crisis.splitting import LETTERS
from closeread.ledger import REASONS, Ledger
from closeread.llm import Asker, Rejection
from closeread.llm.exchange import NoLogprobs
from closeread.options import lettered
from closeread.questions import Question
from runkit.errors import UserError
from runkit.files.names import plain

log = logging.getLogger(__name__)

LEVELS = ("simple",) * 3 + ("medium",) * 5 + ("hard",) * 2  # by tenth
_LEAST = 0.001  # of the first token's probability. A model that opens with <think> lists letters far below it
_TAGS = ("difficulty", "difficulty_by", "difficulty_from", "loss", "rater_answer")
STATED = "stated"
_LEAST_STATED = 0.1  # per cent, so that a loss is finite
_ONE_LETTER = "根据上文作答。你的回复只能是一个字母：A、B、C 或 D。"
_CHANCES = (
    "根据上文，估计每个选项是本题答案的可能性，用百分数，可带小数，四项合计 100。"
    '只回复一个 JSON 对象：{"A": 数, "B": 数, "C": 数, "D": 数}'
)


class _Chances(BaseModel):
    A: NonNegativeFloat
    B: NonNegativeFloat
    C: NonNegativeFloat
    D: NonNegativeFloat


def prompt(question: Question, rule: str = _ONE_LETTER) -> str:
    return "\n\n".join([question.passage, question.stem, lettered(question.options), rule])


def rate(questions: Sequence[Question], llm: Asker, ledger: Ledger) -> list[Question]:
    """Ranks from two models do not mix, so a difficulty that a question came with is replaced."""
    origin, found = "logprobs", _first_tokens(questions, llm)
    if found is None:
        log.info("%s gives no letter's log-probability, so it is asked to state each one's chance", llm.model)
        origin, found = STATED, _stated(questions, llm)
    rated = []
    for question, chances in zip(questions, found, strict=True):
        if isinstance(chances, Rejection):
            ledger.drop("difficulty", question.id, REASONS[chances.kind], chances.cause)
        else:
            rated.append((-chances[question.answer], question.id, max(chances, key=chances.__getitem__)))
    ledger.close("difficulty", len(rated))
    if not rated and any(isinstance(one, Rejection) and one.kind != "failed" for one in found):
        raise UserError(
            f"llm.model={llm.model}: gives neither log-probabilities nor chances for the letters, so it "
            "cannot rate difficulty: use another model, or take difficulty out of annotate"
        )
    tags = {}
    for rank, (loss, name, answer) in enumerate(sorted(rated)):
        values = LEVELS[10 * rank // len(rated)], llm.model, origin, f"{loss:.4f}", answer
        tags[name] = dict(zip(_TAGS, values, strict=True))
    return [
        replace(q, tags={tag: text for tag, text in q.tags.items() if tag not in _TAGS} | tags.get(q.id, {}))
        for q in questions
    ]


def _first_tokens(questions: Sequence[Question], llm: Asker) -> list[dict[str, float] | Rejection] | None:
    """None if the model gives no log-probabilities, or opens every reply with something else."""
    try:
        replies = llm.ask(list(map(prompt, questions)), max_tokens=1, temperature=0.0, top_logprobs=20)
    except NoLogprobs:
        return None
    answered = [reply for reply in replies if reply.status != "failed"]
    if answered and not any(letter_logprobs(reply.logprobs) for reply in answered):
        return None
    return [
        Rejection("failed", reply.error)
        if reply.status == "failed"
        else letter_logprobs(reply.logprobs) or Rejection("unfit", "no letter is among its likeliest tokens")
        for reply in replies
    ]


def _stated(questions: Sequence[Question], llm: Asker) -> list[dict[str, float] | Rejection]:
    def check(_: int, form: _Chances) -> str | None:
        return None if 90 <= sum(form.model_dump().values()) <= 110 else "the four numbers must add up to 100"

    def logprobs(form: _Chances) -> dict[str, float]:
        shares = {letter: max(share, _LEAST_STATED) for letter, share in form.model_dump().items()}
        return {letter: math.log(share / sum(shares.values())) for letter, share in shares.items()}

    forms = llm.fill([prompt(question, _CHANCES) for question in questions], _Chances, check, temperature=0.0)
    return [form if isinstance(form, Rejection) else logprobs(form) for form in forms]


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
