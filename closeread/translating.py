"""A model's translations of literary passages into modern Chinese, checked before they are used."""

import re
from collections.abc import Iterable
from functools import partial

from closeread.answers import after_reasoning
from closeread.han import COMMON_HAN
from closeread.letters import letters
from closeread.llm import Asker, Rejection, Reply, side_by_side
from closeread.overlap import RUN
from closeread.passages import is_literary, pieces

_TOKENS_A_CHARACTER = 4  # room for a translation, which is half as long again as its passage
_LENGTHS = 0.8, 4.0  # of a translation, in its passage's
_JUDGED_ALONE = 100  # characters. A shorter piece may be all names or notes, which a translation repeats
_PREFACE = re.compile(r"\A(?:好的|当然|以下|下面|这[句段]).{0,40}(?:翻译|译文|译成).{0,16}[:：]\n")
_HEADING = re.compile(
    r"^[*# 【]{0,6}(?:参考|逐句|现代汉语|白话文?)?(?:译文|翻译)(?:如下)?\*{0,2}(?:[:：】]\*{0,2}|$)", re.M
)
_NOTE = re.compile(
    r"\n(?:---|[*# (（【]{0,6}(?:注[释解]?|(?:翻译)?说明|解[析释]|赏析)\*{0,2}(?:[:：】]|$))", re.M
)


def prompts(passages: Iterable[str], tokens: int) -> list[str]:
    """One for each piece of a passage, since servers refuse a request for a long reply."""
    return list(dict.fromkeys(_prompt(piece) for passage in passages for piece in _pieces(passage, tokens)))


def translate(passages: Iterable[str], llm: Asker, tokens: int) -> dict[str, str | Rejection]:
    """By passage. One bad piece loses its passage.

    A piece is sized for a reply of `tokens`. A higher `llm.max_tokens` leaves room for reasoning.
    """
    split = {passage: _pieces(passage, tokens) for passage in passages}
    by_room: dict[int, list[str]] = {}
    for piece in dict.fromkeys(piece for own in split.values() for piece in own):
        room = min(tokens, 2 ** (_TOKENS_A_CHARACTER * len(piece)).bit_length())
        by_room.setdefault(max(room, llm.max_tokens), []).append(piece)
    made: dict[str, str | Rejection] = {}
    steps = (partial(llm.ask, list(map(_prompt, texts)), max_tokens=room) for room, texts in by_room.items())
    for texts, replies in zip(by_room.values(), side_by_side(steps), strict=True):
        made |= zip(texts, map(_read, texts, replies), strict=True)
    return {passage: _joined(passage, [made[piece] for piece in own]) for passage, own in split.items()}


def bare_translation(reply: str, source: str) -> str:
    """Less a preface, a repeated source and notes. A source of several lines may have notes of its own."""
    for opening in (_PREFACE, _HEADING):
        reply = opening.split(reply, maxsplit=1)[-1].strip().removeprefix("---").lstrip()
    return (reply if "\n" in source else _NOTE.split(reply)[0]).strip()


def _pieces(passage: str, tokens: int) -> list[str]:
    return pieces(passage, max(tokens // _TOKENS_A_CHARACTER, 1))


def _prompt(piece: str) -> str:
    return f"把下面的文言文逐句译成现代汉语。不要遗漏，不要评论，只写译文。\n\n{piece}"


def _read(piece: str, reply: Reply) -> str | Rejection:
    if reply.status == "failed":
        return Rejection("failed", reply.error)
    if reply.status == "cut":
        return Rejection("cut", "the reply was cut: raise llm.max_tokens")
    if not (text := bare_translation(after_reasoning(reply.text).strip(), piece)):
        return Rejection("unfit", "it is empty")
    return _checked(piece, text) if len(piece) >= _JUDGED_ALONE and is_literary(piece) else text


def _joined(passage: str, parts: list[str | Rejection]) -> str | Rejection:
    rejection = next((part for part in parts if isinstance(part, Rejection)), None)
    return rejection or _checked(passage, "\n".join(map(str, parts)))


def _checked(original: str, text: str) -> str | Rejection:
    ours, theirs = letters(text), letters(original)
    if 2 * len(re.findall(f"[{COMMON_HAN}]", ours)) <= len(ours):
        return Rejection("unfit", "it is not Chinese")
    if not _LENGTHS[0] * len(theirs) <= len(ours) <= _LENGTHS[1] * len(theirs):
        return Rejection("unfit", f"{len(ours)} characters, for the original's {len(theirs)}")
    runs = [theirs[start : start + RUN] for start in range(len(theirs) - RUN + 1)]
    if 2 * sum(run in ours for run in runs) > len(runs):
        return Rejection("unfit", "it repeats the passage")
    return text
