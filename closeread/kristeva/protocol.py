"""How a KRISTEVA question is asked, and how the reply is read.

Each task folder for lm-eval gets a copy of this file with our modules written into it, so that both score
alike. Those modules may import only the standard library, and their names must differ from this one's.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from closeread.answers.withdrawals import stands

_OPENING = re.compile(r'\{\s*"')
_MOST_OPENINGS = 100  # each is parsed from, so a reply that loops on one would take quadratic time
_LETTER = re.compile(r"\(?([A-Za-z])(?:\)?\.?|[.):] (.+))", re.S)


def prompt(passage: str, stem: str, options: Sequence[str]) -> str:
    letters = ascii_uppercase[: len(options)]
    listed = "\n".join(f"{letter}. {option}" for letter, option in zip(letters, options, strict=True))
    return (
        f"Read this literary passage closely.\n\n{passage}\n\nQuestion: {stem}\n\n{listed}\n\n"
        f"Choose the best option: {', '.join(letters[:-1])} or {letters[-1]}. "
        'Reply with this JSON object and no other text: {"answer": "<its letter>"}'
    )


def read_answer(reply: str, options: Sequence[str]) -> str | None:
    """The letter in the last JSON object with an answer, after any reasoning, unless it is withdrawn."""
    text = reply.rpartition("</think>")[2].partition("<think>")[0]
    answer, rest, end = None, "", 0
    for opening in list(_OPENING.finditer(text))[:_MOST_OPENINGS]:
        if opening.start() < end:
            continue
        try:
            fields, end = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            continue
        keys, values = [key.lower() for key in fields], list(fields.values())
        if "answer" in keys:
            answer, *later = values[keys.index("answer") :]
            rest = "".join(f"\n{part}" for part in (*later, text[end:]) if isinstance(part, str))
    if not (isinstance(answer, str) and (match := _LETTER.fullmatch(answer.strip()))):
        return None
    option = dict(zip(ascii_uppercase, options, strict=False)).get(letter := match[1].upper())
    # Only the option's own text may follow its letter, or "A. or B" would count.
    fits = option is not None and (not match[2] or match[2].strip(" .") == option.strip(" ."))
    return letter if fits and stands(letter, rest, len(options), options) else None


def load_questions(question_type: str, **_: Any) -> Any:
    """lm-eval's `custom_dataset`. A path in the YAML would break when the folder is moved."""
    from datasets import Dataset, DatasetDict

    with Path(__file__).with_name("prompts.jsonl").open(encoding="utf-8") as lines:
        rows = [row for row in map(json.loads, lines) if row["type"] == question_type]
    return DatasetDict({"test": Dataset.from_list(rows)})


def process_results(doc: Mapping[str, Any], results: Sequence[str]) -> dict[str, float]:
    """lm-eval's scoring of one reply."""
    letter = read_answer(results[0], doc["options"])
    return {"acc": float(letter == doc["answer"]), "unreadable": float(letter is None)}
