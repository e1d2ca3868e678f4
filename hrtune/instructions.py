"""Conversations to train on: Alpaca's records in and out, and chat messages in."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runkit.cache import fingerprint
from runkit.records import Record, plain
from runkit.run_folder import write_whole

MESSAGES = ("messages", "conversations")
_ROLES = {"system": "system", "user": "user", "human": "user", "assistant": "assistant", "gpt": "assistant"}


@dataclass(frozen=True)
class Conversation:
    # Role and content: perhaps a system's, then a user's and a reply by turns.
    turns: tuple[tuple[str, str], ...]
    group: str  # its paper, or else its first question
    place: str = field(default="", compare=False)

    @property
    def messages(self) -> list[dict[str, str]]:
        return [{"role": role, "content": content} for role, content in self.turns]


def from_record(record: Record) -> Conversation:
    """Chat messages as OpenAI or ShareGPT writes them, or Alpaca's fields as LLaMA-Factory reads them."""
    turns = [("system", system)] if (system := record.text("system", optional=True)) else []
    if record.get(MESSAGES) is not None:
        turns += [
            _turn(Record(f"{record.place}, message {n}", m)) for n, m in enumerate(record.list(MESSAGES), 1)
        ]
    else:
        for pair in record.list("history") if record.get("history") else ():
            if not isinstance(pair, list) or len(pair) != 2:
                raise record.error("history must be a list of [question, reply]")
            turns += zip(
                ("user", "assistant"), (record.as_text(text, "history") for text in pair), strict=True
            )
        parts = [
            record.text("instruction", optional=bool(record.get("input"))),
            record.text("input", optional=True),
        ]
        turns += [("user", "\n".join(filter(None, parts))), ("assistant", record.text("output"))]
    spoken = turns[turns[0][0] == "system" :] if turns else []
    if not spoken or [role for role, _ in spoken] != ["user", "assistant"] * (len(spoken) // 2):
        roles = ", ".join(role for role, _ in turns[:8]) or "none"
        raise record.error(
            f"the user and the assistant must take turns, and the assistant end (found {roles})"
        )
    return Conversation(
        tuple(turns), record.text("group", optional=True) or fingerprint(spoken[0]), record.place
    )


def write_alpaca(path: Path, conversations: Iterable[Conversation]) -> None:
    def record(conversation: Conversation) -> dict[str, Any]:
        texts = [content for _, content in conversation.turns]
        fields: dict[str, Any] = {"system": texts.pop(0)} if len(texts) % 2 else {}
        *earlier, (question, reply) = zip(texts[::2], texts[1::2], strict=True)
        fields |= {"instruction": question, "input": "", "output": reply, "group": conversation.group}
        return fields | ({"history": earlier} if earlier else {})

    write_whole(path, json.dumps([*map(record, conversations)], ensure_ascii=False, indent=1) + "\n")


def _turn(message: Record) -> tuple[str, str]:
    if (role := _ROLES.get(plain(message.text(("role", "from"))))) is None:
        raise message.error(f"the role {message.text(('role', 'from'))!r} is not system, user or assistant")
    if message.get(("tool_calls", "function_call")) or message.get("weight") == 0:
        raise message.error("tool calls, and replies of weight 0, are not supported")
    return role, message.text(("content", "value"), strip=False)
