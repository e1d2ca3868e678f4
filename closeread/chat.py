"""Conversations as token ids, by the model's own chat template."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from jinja2 import TemplateError

from runkit.errors import UserError, first_line

Message = Mapping[str, str]  # "role" and "content"

_FENCE = "\ufdd0"  # a noncharacter, which no text has any use for
# Some templates print the date, and a run or a cached reply must mean the same tomorrow.
_TODAY = datetime(2025, 1, 1)
_NOW = re.compile(r"""strftime_now\(\s*(['"])(.*?)\1\s*\)""")


class ChatFormat:
    """A message that spells out a special token, such as <|im_end|>, stays text and ends no turn."""

    def __init__(self, tokenizer: Any) -> None:
        if not tokenizer.chat_template:
            raise UserError(
                f"{tokenizer.name_or_path}: has no chat template: name its chat or instruct version"
            )
        self.tokenizer = tokenizer
        self._template = _NOW.sub(lambda call: repr(_TODAY.strftime(call[2])), tokenizer.get_chat_template())
        self._specials = {
            t.content: number for number, t in tokenizer.added_tokens_decoder.items() if t.special
        }
        self._special = re.compile(
            f"({'|'.join(map(re.escape, sorted(self._specials, key=len, reverse=True)))})"
        )
        sample = self._render(
            [{"role": "user", "content": "?"}, {"role": "assistant", "content": "好"}], False
        )
        if not (ending := self._special.search(sample.rpartition("好")[2])):
            raise UserError(f"{tokenizer.name_or_path}: its chat template ends a reply with no special token")
        self._ending = ending[0]
        self.end_of_turn: int = self._specials[self._ending]  # a base model's own end token is often another

    def prompt(self, messages: Sequence[Message]) -> list[int]:
        """Up to where the model's reply begins."""
        return self._encode(self._render(messages, True))

    def with_targets(self, messages: Sequence[Message]) -> tuple[list[int], list[bool]]:
        """Up to the end of the last reply, and which tokens are a reply's own or the one that ends it."""
        ids: list[int] = []
        targets: list[bool] = []
        done = ""
        for turn in (turn for turn, message in enumerate(messages) if message["role"] == "assistant"):
            before, after = self._render(messages[:turn], True), self._render(messages[: turn + 1], False)
            if not (before.startswith(done) and after.startswith(before)):
                raise UserError(
                    "the chat template rewrites earlier turns: make each reply an example of its own"
                )
            reply = after[len(before) :].partition(self._ending)[0] + self._ending
            # Apart, as in generation, where the prompt's last token cannot merge with the reply's first.
            for text, is_target in ((before[len(done) :], False), (reply, True)):
                ids += (part := self._encode(text))
                targets += [is_target] * len(part)
            done = before + reply
        return ids, targets

    def _render(self, messages: Sequence[Message], reply_next: bool) -> str:
        def fenced(match: re.Match[str]) -> str:
            return _FENCE.join(match[0])

        safe = [{**message, "content": self._special.sub(fenced, message["content"])} for message in messages]
        try:
            return self.tokenizer.apply_chat_template(
                safe, add_generation_prompt=reply_next, tokenize=False, chat_template=self._template
            )
        except TemplateError as error:
            raise UserError(f"the chat template refuses this conversation ({first_line(error)})") from error

    def _encode(self, text: str) -> list[int]:
        ids = []
        for index, part in enumerate(self._special.split(text)):
            if index % 2:
                ids.append(self._specials[part])
            elif part:
                options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
                ids += self.tokenizer.encode(part.replace(_FENCE, ""), **options)
        return ids
