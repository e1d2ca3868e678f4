"""Each head's answer as a chat model is asked to write it, and as it is read from what the model did write.

A reader returns None for a reply that holds no answer.
"""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import accumulate
from string import ascii_uppercase

from closeread.answers import after_reasoning, extract_answer
from closeread.answers.withdrawals import stands
from closeread.translating import bare_translation
from rpgcm.hanzi.readings import simplified
from rpgcm.tasks.marks import is_written
from rpgcm.tasks.task import Example
from runkit.files.names import plain
from runkit.predictions import Answer, Span

NOWHERE = -1  # the start and end of an entity that the text does not have
_TAKEN = "\0"  # in place of the characters of an entity that has been placed

_FENCE = re.compile(r"^```\w*$", re.M)
_STATED = re.compile(r'(?:答案|类别|标签|\b(?:answer|label|category))(?:应该?)?[ *"]{0,4}(?:[:是为】]|is\b)')
_CONCLUDING = re.compile(r"\W{0,4}(?:综上|综合|总之|因此|所以|结论|therefore|overall|in conclusion)")
_DENIED = re.compile(
    r"(?:不(?:太|大)?(?:可能|会|像)?(?:是|属于|算|像)|[并而]非|排除|\bnot)[^\w,。;\n]{0,3}\Z"
)
_RULED_OUT = re.compile(r"[^\w,。;\n]{0,3}(?:不太?(?:合适|符合)|可以?排除)")
_TAGGED = re.compile(r"\[([^\[\]]+?)[|｜]([^\[\]|｜\n]+)\]")


def write_answer(head: str, example: Example) -> str:
    if isinstance(example.gold, str):
        return f"答案：{example.gold}" if head == "choices" else example.gold
    parts, done = [], 0
    for start, stop, kind in sorted(example.gold):
        inside = example.text[start:stop]
        parts += [example.text[done:start], f"[{inside}|{kind}]" if head == "spans" else inside + kind]
        done = stop
    return "".join(parts) + example.text[done:]


def read_answer(head: str, reply: str, example: Example, labels: Sequence[str]) -> Answer | None:
    """Only what follows any reasoning counts."""
    reply = _FENCE.sub("", after_reasoning(reply).replace(_TAKEN, "")).strip()
    if not reply or (head in ("spans", "marks") and _copies_differ(head, reply, example, labels)):
        return None
    return _READERS[head](reply, example, labels)


def _copies_differ(head: str, reply: str, example: Example, labels: Sequence[str]) -> bool:
    """Whether the whole text is marked up on several lines in different ways, as when one is a correction."""

    def bare(text: str) -> str:
        return "".join(map(folded, filter(is_written, _TAGGED.sub(r"\1", text))))

    text = bare(example.text)
    copies = [line for line in set(reply.splitlines()) if text and text in bare(line)]
    return (
        len(copies) > 1 and len({_READERS[head](line, example, labels) for line in copies} - {None, ()}) > 1
    )


def _label(reply: str, example: Example, labels: Sequence[str]) -> str | None:
    """The label that is the whole reply, or else the only one in the firmest part of it that has one."""
    if exact := [label for label in labels if plain(label) == plain(reply)]:
        return exact[0]
    spellings, mention = _mentions(tuple(labels))
    if example.text not in labels:  # a text that is repeated may have a label among its words
        reply = reply.replace(example.text, " ")
    lines = [_loose(line) for line in reply.splitlines() if line.strip()]
    text = "\n".join(lines)
    for places in _firmest_first(lines, spellings):
        meant = [m for place in places for m in mention.finditer(text, *place) if _is_meant(m)]
        if len({match[0] for match in meant}) == 1:
            return spellings[meant[0][0]] if _is_kept(meant[0], mention) else None
    return None


def _firmest_first(lines: list[str], names: Container[str]) -> Iterator[list[tuple[int, int]]]:
    """The parts of a reply that may have its label, each as stretches of the joined lines."""
    starts = accumulate((len(line) + 1 for line in lines), initial=0)
    placed = [(line, start, start + len(line)) for line, start in zip(lines, starts, strict=False)]
    for line, _, stop in reversed(placed):
        if len(parts := _STATED.split(line)) > 1:
            start = stop - len(parts[-1])
            yield [(start, start + len(re.split("[。,;]", parts[-1])[0]))]
    yield [(start, stop) for line, start, stop in placed if line.strip(' *`。."“”《》') in names]
    yield [(start, stop) for line, start, stop in placed[-1:] if _CONCLUDING.match(line)]
    whole = [(start, stop) for _, start, stop in placed]
    yield whole[:1]
    yield whole


def _is_kept(chosen: re.Match[str], mention: re.Pattern[str]) -> bool:
    """The rest of the reply is read as if the labels were options, of which the chosen one is A."""
    letters = {chosen[0]: "A"}

    def lettered(label: re.Match[str]) -> str:
        return f"({letters.setdefault(label[0], ascii_uppercase[min(len(letters), 25)])})"

    rest = re.sub(r"\bi\b", "I", chosen.string[chosen.end() :])
    return stands("A", mention.sub(lettered, rest), len(ascii_uppercase))


def _is_meant(mention: re.Match[str]) -> bool:
    text, (start, stop) = mention.string, mention.span()
    return not (_DENIED.search(text, start - 10, start) or _RULED_OUT.match(text, stop))


@cache
def _mentions(labels: tuple[str, ...]) -> tuple[dict[str, str], re.Pattern[str]]:
    """The longest first, or "implicit negative" would be "negative". 道 in 知道 is no mention."""

    def free_standing(name: str) -> str:
        if len(name) == 1 and not name.isascii():
            return rf"(?:(?<!\w)|(?<=[是为于选])){re.escape(name)}(?:(?!\w)|(?=[类家朝代]))"
        return rf"(?<![a-z\d])(?<!\d\.){re.escape(name)}(?![a-z\d]|\.\d)"

    spellings = {_loose(label): label for label in labels}
    return spellings, re.compile("|".join(map(free_standing, sorted(spellings, key=len, reverse=True))))


def _loose(text: str) -> str:
    return re.sub(r"(?<=[a-z])[_-](?=[a-z])", " ", "".join(map(folded, plain(text))))


def _letter(reply: str, example: Example, _: Sequence[str]) -> str | None:
    """A letter, or else an option's own text."""
    if letter := extract_answer(reply, len(example.options), multiple=False, texts=example.options):
        return letter
    said = [*filter(is_written, reply.removeprefix("答案"))]
    same = [index for index, option in enumerate(example.options) if [*filter(is_written, option)] == said]
    return ascii_uppercase[same[0]] if said and len(same) == 1 else None


def _spans(reply: str, example: Example, labels: Sequence[str]) -> tuple[Span, ...] | None:
    """An entity is where the reply's copy of the text has it, or else at its first free occurrence."""
    kinds, text = {plain(label): label for label in labels}, example.text
    copy, tagged = "", []
    rest = reply.replace(text, "", 1)  # some models repeat the question first
    pieces = _TAGGED.split(rest if _TAGGED.search(rest) else reply)
    for before, name, kind in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=False):
        tagged.append((len(copy + before), name, kinds.get(plain(kind), kind)))
        copy += before + name
    places, is_copy = _align(copy + pieces[-1], text)
    if not tagged and not is_copy:
        return None
    # A copy's entities are placed first, so that no search takes a place that is another's.
    spans: list[Span] = []
    free, lost, placed = [*map(folded, text)], [], set()

    def claim(start: int, name: str, kind: str) -> None:
        spans.append((start, start + len(name), kind))
        free[start : start + len(name)] = _TAKEN * len(name)

    for at, name, kind in tagged:
        start = places.get(at, NOWHERE)
        is_whole = start >= 0 and places.get(at + len(name) - 1) == start + len(name) - 1
        if is_copy and is_whole and _TAKEN not in free[start : start + len(name)]:
            claim(start, name, kind)
            placed.add((name, kind))
        else:
            lost.append((at, name.strip(), kind))
    for at, name, kind in lost:
        if at not in places and (name, kind) in placed:  # a remark on the copy
            continue
        if name and (start := "".join(free).find("".join(map(folded, name)))) >= 0:
            claim(start, name, kind)
        else:
            spans.append((NOWHERE, NOWHERE, kind))
    return tuple(sorted(spans))


def _marks(reply: str, example: Example, labels: Sequence[str]) -> tuple[Span, ...] | None:
    """The first mark after each character. Quotes, brackets and spaces that the model adds are ignored."""
    kinds, own = {plain(label): label for label in labels}, set(example.text)
    kinds |= {".": "。"} if "。" in labels else {}
    for answer in (reply.replace(example.text, "", 1), reply):
        copy: list[str] = []
        following: dict[int, str] = {}
        for character in answer:
            if character not in own and plain(character) in kinds:
                following.setdefault(len(copy) - 1, kinds[plain(character)])
            elif character in own or is_written(character):
                copy.append(character)
        places, is_copy = _align("".join(copy), example.text)
        if is_copy:
            marks = {places[at]: mark for at, mark in reversed(following.items()) if at in places}
            return tuple((place, place + 1, mark) for place, mark in sorted(marks.items()))
    return None


def _translation(reply: str, example: Example, _: Sequence[str]) -> str | None:
    return bare_translation(reply, example.text) or None


def _align(copy: str, text: str) -> tuple[dict[int, int], bool]:
    """The place in `text` of the copy's characters, and whether it has at least half of the text's."""
    matcher = SequenceMatcher(None, [*map(folded, copy)], [*map(folded, text)], autojunk=False)
    places: dict[int, int] = {}
    for _, start, stop, first, end in matcher.get_opcodes():
        if start == first == 0:  # by its end, since a preface may stand before it
            places.update(zip(range(stop - 1, -1, -1), range(end - 1, -1, -1), strict=False))
            continue
        places.update(zip(range(start, stop), range(first, end), strict=False))
        if start < stop < len(copy):  # what follows words that were added or reworded follows the text's own
            places[stop - 1] = end - 1
    return places, 2 * sum(block.size for block in matcher.get_matching_blocks()) >= len(text)


@cache
def folded(character: str) -> str:
    """Models often write a traditional character's simplified form."""
    return simplified(character)[:1]


_READERS: dict[str, Callable[[str, Example, Sequence[str]], Answer | None]] = {
    "classes": _label,
    "choices": _letter,
    "spans": _spans,
    "marks": _marks,
    "translation": _translation,
}
