"""A task as conversations with a chat model, and its replies as predictions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from closeread.chat import Message
from closeread.llm import Reply
from closeread.options import lettered
from rpgcm.tasks.replies import NOWHERE, read_answer, write_answer
from rpgcm.tasks.shots import choose_shots
from rpgcm.tasks.task import Example, Task
from rpgcm.tasks.windows import Window, cut_windows
from runkit.errors import UserError
from runkit.predictions import Answer, Prediction, Span

MAX_CHARACTERS = 200_000  # in a prompt: few models read more, and every call would pay to find that out
_TOKENS_A_CHARACTER = 3  # of a reply that copies a text and marks it up
_LEAST_WINDOW = 16  # characters
_MOST_WINDOW = 512  # or a text's window would take up the tokens that were added for reasoning
_COPYING = ("spans", "marks")

_FORMATS = {
    "classes": "类别只有这些：{}。请照原样写出最合适的一个，不要写别的。",
    "choices": "符合题意的选项只有一个。请写“答案：”，再写它的字母，不必解释。",
    "spans": "类型只有这些：{}。请一字不改地抄写文本，把要标注的每一处写成 [原文|类型]，不要写别的。",
    "marks": "可用的标点只有这些：{}。请一字不改地抄写文本并加上标点，不要写别的。",
    "translation": "请只写译文，不要注释或说明。",
}


class Prompts:
    """The instruction and the worked examples are the same in every prompt, and come first.

    Args:
        shots: Examples of each class.
        max_tokens: Of a reply. A text whose marked-up copy might need more is asked in windows.
    """

    def __init__(
        self,
        task: Task,
        labels: Sequence[str],
        train: Sequence[Example],
        scored: Sequence[Example],
        *,
        shots: int,
        seed: int,
        max_tokens: int,
    ) -> None:
        if task.head not in _FORMATS:
            raise UserError(
                f"task={task.name} scores an encoder, and has no prompt for an LLM: set model.name"
            )
        self.head, self.labels = task.head, labels
        self._room = min(max(max_tokens // _TOKENS_A_CHARACTER, _LEAST_WINDOW), _MOST_WINDOW)
        if self.head in _COPYING:
            train, scored = ([_part(example, 0, self._room) for example in part] for part in (train, scored))
        self.shots = choose_shots(train, scored, self.head, shots, seed)
        if shots and not self.shots:
            raise UserError(
                f"{task.name}: every training example is also scored, so none can be shown: "
                "give other training data, or set shots=0"
            )
        shown = Counter(label for example in self.shots for label in set(example.labels))
        self.scarce = [label for label in labels if shown[label] < shots]
        listed = (" " if self.head == "marks" else "、").join(labels)
        self._instruction = f"{task.instruction}\n{_FORMATS[self.head].format(listed)}".strip()
        self._turns = [
            turn for shot in self.shots for turn in (self._question(shot), write_answer(self.head, shot))
        ]
        if (size := len(self._instruction) + sum(map(len, self._turns))) > MAX_CHARACTERS:
            raise UserError(
                f"{task.name}: the instruction and {len(self.shots):,} examples come to {size:,} characters, "
                f"and a prompt's limit is {MAX_CHARACTERS:,}: lower shots={shots}"
            )
        self._left = MAX_CHARACTERS - size

    def conversations(self, examples: Sequence[Example]) -> list[list[Message]]:
        """One for each window of each example. No system turn is used, since some templates refuse it."""
        opening = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(self._turns)]
        preface = f"{self._instruction}\n\n"
        if opening:
            opening[0]["content"], preface = preface + opening[0]["content"], ""
        conversations: list[list[Message]] = []
        for part in (part for example in examples for _, part in self._windows(example)):
            if len(question := self._question(part)) > self._left:
                raise UserError(
                    f"{part.place}: {len(question):,} characters, and a prompt's limit of {MAX_CHARACTERS:,} "
                    f"leaves it {self._left:,}: divide it"
                )
            conversations.append([*opening, {"role": "user", "content": preface + question}])
        return conversations

    def predictions(self, examples: Sequence[Example], replies: Sequence[Reply]) -> list[Prediction]:
        """Given the replies to `conversations`. `details["unanswered"]` says why one gave no answer."""
        predictions, waiting = [], iter(replies)
        for number, example in enumerate(examples):
            details = {"place": example.place}
            answers, texts = [], []
            for window, part in self._windows(example):
                reply = next(waiting)
                whole = reply.status == "complete"
                answer = read_answer(self.head, reply.text, part, self.labels) if whole else None
                if answer is None:
                    details.setdefault("unanswered", "unreadable" if whole else reply.status)
                answers.append((window, answer))
                texts.append(reply.text)
            predicted = _joined(answers) if self.head in _COPYING else answers[0][1] or ""
            details["reply"] = "\n".join(texts)
            predictions.append(Prediction(str(number), example.group, example.gold, predicted, details))
        return predictions

    def _windows(self, example: Example) -> list[tuple[Window, Example]]:
        if self.head not in _COPYING:
            return [(Window(0, 0, len(example.text), len(example.text)), example)]
        windows = cut_windows(np.arange(len(example.text) + 1, dtype=np.int32), self._room)
        return [(window, _part(example, window.start, window.stop)) for window in windows]

    def _question(self, example: Example) -> str:
        if self.head == "choices":
            return "\n\n".join(filter(None, [example.text, example.query, lettered(example.options)]))
        return f"文本一：{example.text}\n文本二：{example.query}" if example.query else example.text


def _part(example: Example, start: int, stop: int) -> Example:
    spans = cast(tuple[Span, ...], example.gold)
    inside = tuple((a - start, b - start, kind) for a, b, kind in spans if start <= a and b <= stop)
    return replace(example, text=example.text[start:stop], gold=inside)


def _joined(answers: Sequence[tuple[Window, Answer | None]]) -> tuple[Span, ...]:
    """A span belongs to the window in whose core it starts. Each invented one is a wrong span of its own."""
    spans: list[Span] = []
    for window, answer in answers:
        for start, stop, kind in cast(tuple[Span, ...], answer or ()):
            if start == NOWHERE:
                spans.append((NOWHERE - len(spans), NOWHERE - len(spans), kind))
            elif window.core_start <= window.start + start < window.core_stop:
                spans.append((window.start + start, window.start + stop, kind))
    return tuple(spans)
