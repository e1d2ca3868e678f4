"""Conversations to train on: Alpaca's records in and out, and chat messages in."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runkit.files.accounting import check_text
from runkit.files.atomic import write_whole
from runkit.files.cache import fingerprint
from runkit.files.names import plain
from runkit.files.records import Record

MESSAGES = ("messages", "conversations")
INSTRUCTION = ("instruction", "指令")
INPUT = ("input", "输入", "輸入", "context")
OUTPUT = ("output", "输出", "輸出", "response", "回答")
SYSTEM = ("system", "系统", "系統")
# Fields that say where a record came from, and not what is asked or answered: id, task_type, created_at.
_ABOUT = re.compile(
    r"(.*[ _])?(id|idx|index|uuid|url|source|dataset|split|category|type|tags?|topic|domain|lang|language|"
    r"licen[cs]e|author|annotator|model|date|time|at|score|notes?|comments?|remarks?|meta|metadata)|task|"
    r"编号|序号|来源|出处|类别|类型|分类|划分|备注|作者|日期|标注[人者员]"
)
_SWITCHES = ("loss", "loss_mask", "mask", "train", "label", "kto_tag")  # may say not to learn a reply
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
    turns = [("system", system)] if (system := record.text(SYSTEM, optional=True)) else []
    if record.get(MESSAGES) is not None:
        turns += [
            _turn(record.part(f"{record.place}, message {n}", m))
            for n, m in enumerate(record.list(MESSAGES), 1)
        ]
    else:
        for pair in record.list("history") if record.get("history") else ():
            if not isinstance(pair, list) or len(pair) != 2:
                raise record.error("history must be a list of [question, reply]")
            turns += zip(
                ("user", "assistant"), (record.as_text(text, "history") for text in pair), strict=True
            )
        parts = [
            record.text(INSTRUCTION, optional=bool(record.get(INPUT))),
            record.text(INPUT, optional=True),
        ]
        for part in parts:
            check_text(record.place, part)
        turns += [("user", "\n".join(filter(None, parts))), ("assistant", record.text(OUTPUT))]
    spoken = turns[1:] if turns and turns[0][0] == "system" else turns
    if not spoken or [role for role, _ in spoken] != ["user", "assistant"] * (len(spoken) // 2):
        roles = ", ".join(role for role, _ in turns[:8]) or "none"
        raise record.error(
            f"the user and the assistant must take turns, and the assistant end (found {roles})"
        )
    for name, value in record.fields.items():
        # Many sets repeat the first question as `prompt`, or the whole exchange as `text`.
        if value == spoken[0][1] or (name == "text" and str(value).strip().endswith(spoken[-1][1])):
            record.get(name)
    for _, text in turns:
        check_text(record.place, text)
    return Conversation(
        tuple(turns), record.text("group", optional=True) or fingerprint(spoken[0]), record.place
    )


def changes_meaning(name: str, value: Any) -> bool:
    """Of a field that is not read. Any text may be part of the question or the reply, whatever its name."""
    if name == "source":  # a data set's name, or else a text to translate
        return re.search("[，。？！]", str(value)) is not None
    if name in _SWITCHES:
        return True
    return (
        not _ABOUT.fullmatch(name)
        and not isinstance(value, int | float)
        and any(map(str.isalpha, str(value)))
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
    if message.get(("tool_calls", "function_call")) or message.get("weight") not in (None, 1):
        raise message.error("tool calls, and replies of a weight other than 1, are not supported")
    return role, message.text(("content", "value"), strip=False)
