"""A question's options: as a person types them, as a prompt shows them, and in another order."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from string import ascii_uppercase

from closeread.questions import Question
from runkit.errors import UserError

_BY_PLACE = re.compile(
    r"(以上|上述|上面|以下|下面|[前后]面)的?(\w{0,3}[都均皆全]|[一两二三四几各\d]+[项点者个种条]|所有|选项|答案|说法)"
    r"|[前后第][一两二三四\d]个?(项|者|选项)|(其[他它余]|[一两二三四各]个?)(选项|[项者]|说法)?[都均皆]"
    r"|^前者|^后者|同上|\b(above|preceding|foregoing)\W*$|\b(of the|options?|answers?) (above|below)\b",
    re.I,
)
_LETTERS = re.compile(r"(?<![A-Za-z\d°])(?!A [a-z]{2})[A-Z]+(?![A-Za-z])|(?<=^A )(?:and|or) [A-Z]\b")
_IN_STEM = re.compile(r"选项 ?[A-Z]|[A-Z] ?选?项|\b[Oo]ption \(?[A-Z]\b")
# "A．", "(B)", "Ｃ、" or "d: ", or a capital and a space before Chinese text. Its mark is the second group.
_LABEL = re.compile(
    r"(?<![A-Za-z])[(（\[【]?([A-Za-zＡ-Ｚ])(?:[^\S\n]*([.．、:：)）\]】])|[^\S\n]+(?=[^\x00-\x7f]))"
)
_GAP = re.compile(r"(\n|\t|\u3000|  ) ?\Z")  # what sets a label apart, beyond a single space
_ENDED = re.compile(r"[。！？.!?；;][”’」』）)\"]*\Z")
_BROKEN_OFF = re.compile(r"[，,、：:“‘「『（(《]\Z")


def read_options(text: str) -> tuple[str, ...]:
    """Options that are lettered from A, on any lines; or, with no letters, one on each line."""
    text = text.strip()
    labels = _labels(text)
    if [label.start() for label in labels] in ([], [0]):  # one alone may be text, as in "A、B两地"
        return _one_a_line(text)
    letters = "".join(_narrow(label[1]).upper() for label in labels)
    if before := text[: labels[0].start()].strip():
        raise UserError(f"“{before[:20]}” has no letter: give every option its letter, or none")
    if not ascii_uppercase.startswith(letters):
        raise UserError(f"The options are lettered {', '.join(letters)}: letter them in order, from A")
    ends = [*(label.start() for label in labels[1:]), len(text)]
    options = [_unwrapped(text[label.end() : end]) for label, end in zip(labels, ends, strict=True)]
    if "" in options:
        raise UserError(f"Option {letters[options.index('')]} is empty")
    return tuple(options)


def lettered(options: Sequence[str]) -> str:
    return "\n".join(f"{letter}. {option}" for letter, option in zip(ascii_uppercase, options, strict=False))


def keeps_its_order(question: Question) -> bool:
    """Whether anything may refer to an option by its place or letter, as 以上都对 and A和B do.

    It errs towards yes, since a question is never harmed by staying as it is.
    """
    own = set(ascii_uppercase[: len(question.options)])
    stem, *options = (unicodedata.normalize("NFKC", text) for text in (question.stem, *question.options))
    return bool(_IN_STEM.search(stem)) or any(
        _BY_PLACE.search(option) or any(set(run.split()[-1]) <= own for run in _LETTERS.findall(option))
        for option in options
    )


def reorder(question: Question, order: Sequence[int]) -> Question:
    """`order` gives the old index of each new option. The same texts are right."""
    if sorted(order) != list(range(len(question.options))):
        raise ValueError(f"{list(order)} is not an order of {len(question.options)} options")
    if list(order) != sorted(order) and keeps_its_order(question):
        raise ValueError(f"{question.place or question.id}: refers to its options, so they cannot be moved")
    answer = "".join(
        ascii_uppercase[new] for new, old in enumerate(order) if ascii_uppercase[old] in question.answer
    )
    return replace(question, options=tuple(question.options[old] for old in order), answer=answer)


def _labels(text: str) -> list[re.Match[str]]:
    """Within a line, a label has the first one's mark. So in "D. A、B两项" only D is one."""
    found = list(_LABEL.finditer(text))
    mark = _narrow(found[0][2] or "") if found and found[0].start() == 0 else None

    def is_label(match: re.Match[str]) -> bool:
        if _GAP.search(text[max(match.start() - 3, 0) : match.start()]):
            return bool(match[2]) or mark == ""
        return _narrow(match[2] or "") == mark

    return list(filter(is_label, found))


def _one_a_line(text: str) -> tuple[str, ...]:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    for line, following in pairwise(lines):
        if _BROKEN_OFF.search(line) or (_ENDED.search(following) and not _ENDED.search(line)):
            raise UserError(
                f"“…{line[-20:]}” may go on in the next line: put A., B. and so on before the options"
            )
    return tuple(lines)


def _unwrapped(text: str) -> str:
    """Chinese lines are joined as they are, and Latin ones with a space."""
    joined = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        joined += f" {line}" if joined and (joined[-1] + line[0]).isascii() else line
    return joined


def _narrow(text: str) -> str:
    return unicodedata.normalize("NFKC", text)
