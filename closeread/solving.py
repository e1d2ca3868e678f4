"""What all solvers of multiple-choice questions share, and the plainest of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from string import ascii_uppercase
from typing import Any, Literal, NamedTuple, Protocol

from closeread.answers import after_reasoning, extract_answer
from closeread.answers.withdrawals import stands
from closeread.llm import Asker, Reply
from closeread.llm.exchange import NoLogprobs
from closeread.options import lettered
from closeread.questions import Question
from runkit.errors import UserError
from runkit.files.names import plain

Reading = Literal["text", "logprobs"]

_RULES = {
    True: "正确的选项有一个或多个。请写“答案：”，再写全部正确选项的字母，不必解释。",
    False: "符合题意的选项只有一个。请写“答案：”，再写它的字母，不必解释。",
}
_LETTER_ALONE = "符合题意的选项只有一个。请只写它的字母，不要写别的。"
_DIGIT = re.compile(
    r"(?:答案|判断|answer|改为|应该?[是为])\W{0,6}([01])"  # "判断:1"
    r"(?![.,/]?\d| ?(?:或|还是|or )|[年月日个人次名])"  # but not "0或1" or "1年"
    r"|^[^\w\n]*([01])[^\w\n]*$"  # "1" on a line of its own
    r"|\A\W*([01])(?=[,(。]\D|[.:;]? ?(?:因为|理由|不?相符))",  # "0。原文说…"
    re.M,
)
# A verdict that is named later: "0" in "还是判0吧", "不相符" in "所以不相符。"
_LATER_VERDICT = re.compile(
    r"(?:(?<![\d.第])(?P<digit>[01])|(?P<denied>不)?(?:相符|符合|符|一致|成立))(?=[吧了。.!)\s]{0,6}\Z)"
    r"|(?<=[判写选是为成])(?P<named>[01])(?=[,。吧才])"
)
_TOP = 20  # the most that services report


@dataclass(frozen=True)
class Solution:
    answer: str  # letters, or nothing
    unanswered: str = ""  # unreadable, cut or failed
    details: dict[str, Any] = field(default_factory=dict)  # all that led to it, as JSON values


class Solver(Protocol):
    def solve(self, questions: Sequence[Question]) -> list[Solution]: ...

    @property
    def figures(self) -> dict[str, float]:
        """Metrics of its own, over all that it has solved."""


class Choice(NamedTuple):
    label: str  # empty for an abstention
    prompt: str
    reply: Reply

    @property
    def unanswered(self) -> str:
        return "" if self.label else "unreadable" if self.reply.status == "complete" else self.reply.status

    @property
    def details(self) -> dict[str, Any]:
        extras = {"logprobs": dict(self.reply.logprobs), "error": self.reply.error}
        return {"prompt": self.prompt, "reply": self.reply.text} | {k: v for k, v in extras.items() if v}


class Chooser:
    """Reads a model's choice from its reply's text, or as the label that is its likeliest first token."""

    def __init__(self, llm: Asker, read: Reading = "text", multiple: bool = False) -> None:
        self.llm, self.read, self.multiple = llm, read, multiple
        self.rule = rule(read, multiple)

    def letters(self, prompts: Sequence[str], counts: Sequence[int]) -> list[Choice]:
        """`counts` are the prompts' numbers of options."""
        if self.read == "logprobs":
            return self._likeliest(prompts, [ascii_uppercase[:count] for count in counts])
        choices = []
        for prompt, count, reply in zip(prompts, counts, self.llm.ask(prompts), strict=True):
            letters = extract_answer(reply.text, count, multiple=self.multiple, cut=reply.status == "cut")
            choices.append(Choice(letters or "", prompt, reply))
        return choices

    def verdicts(self, prompts: Sequence[str]) -> list[Choice]:
        """0 or 1 for each."""
        if self.read == "logprobs":
            return self._likeliest(prompts, ["01"] * len(prompts))
        choices = []
        for prompt, reply in zip(prompts, self.llm.ask(prompts), strict=True):
            text = "\n".join(map(plain, after_reasoning(reply.text).strip().splitlines()))
            # A cut reply may be reasoning whose opening tag was in the prompt, so only its start counts.
            found = [m for m in _DIGIT.finditer(text) if reply.status != "cut" or not m.start()]
            digit = "".join(found[-1].groups("")) if found else ""
            is_kept = found and _keeps_verdict(digit, text[found[-1].end() :])
            choices.append(Choice(digit if is_kept else "", prompt, reply))
        return choices

    def _likeliest(self, prompts: Sequence[str], labels: Sequence[str]) -> list[Choice]:
        replies, choices = self.llm.ask(prompts, max_tokens=1, top_logprobs=_TOP), []
        if any(reply.reasoned or (reply.text and not after_reasoning(reply.text)) for reply in replies):
            raise UserError(
                f"llm.model={self.llm.model} begins by reasoning, so its first token is no answer: "
                "set solver.read=text"
            )
        # llama.cpp gives none for a token that is only a part of a character.
        if any(reply.text.strip("\ufffd") and not reply.logprobs for reply in replies):
            raise NoLogprobs(f"llm.model={self.llm.model} gives no log-probabilities: set solver.read=text")
        for prompt, own, reply in zip(prompts, labels, replies, strict=True):
            ranked = (token.strip() for token in sorted(reply.logprobs, key=lambda t: -reply.logprobs[t]))
            label = next((token for token in ranked if token in set(own)), "")
            # One token is all that was asked for, so the reply is not cut short.
            whole = replace(reply, status="complete") if reply.status == "cut" else reply
            choices.append(Choice(label, prompt, whole))
        return choices


def _keeps_verdict(digit: str, rest: str) -> bool:
    later = (m["digit"] or m["named"] or ("0" if m["denied"] else "1") for m in _LATER_VERDICT.finditer(rest))
    return all(other == digit for other in later) and stands("A", rest, options=1)


class Direct:
    """One call, with the passage, the question and its options."""

    def __init__(self, chooser: Chooser) -> None:
        self.chooser = chooser
        self.figures: dict[str, float] = {}

    def solve(self, questions: Sequence[Question]) -> list[Solution]:
        prompts = [direct_prompt(question, self.chooser.rule) for question in questions]
        choices = self.chooser.letters(prompts, [len(question.options) for question in questions])
        return [Solution(choice.label, choice.unanswered, choice.details) for choice in choices]


def rule(read: Reading, multiple: bool) -> str:
    """How the model is told to answer."""
    return _LETTER_ALONE if read == "logprobs" else _RULES[multiple]


def direct_prompt(question: Question, rule: str) -> str:
    return "\n\n".join(filter(None, [question.passage, question.stem, lettered(question.options), rule]))
