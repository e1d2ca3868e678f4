"""Reasoning chains, as the HRBench paper prints them:

what one source shows（史料2）+ what another shows（史料7）-> a deduction（推论1）
推论1 + what a third shows（史料1）-> the option, or its refutation（选项A正确）
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from runkit.errors import UserError

MAX_CHARACTERS = 20_000  # of one chain; the paper's have about 300

_ARROW = re.compile(r"[-－—–=]\s*[>＞]|→")
_LABEL = re.compile(r"[（(]\s*(?:推论\s*(\d{1,3})|选项\s*([A-ZＡ-Ｚa-z])\s*(正确|错误))\s*[)）][。.]?")
_CITATION = re.compile(
    r"[（(]\s*((?:史料|推论)\s*\d{1,3}(?:\s*[、，,和+＋]\s*+(?:史料|推论)?\s*+\d{1,3})*)\s*[)）]"
)
_BARE = re.compile(r"推论\s*(\d{1,3})\s*(?=[+＋，,、和]|$)")
_MENTION = re.compile(r"(史料|推论)\s*(\d{1,3})")  # in a citation, or in the prose
_BULLET = re.compile(r"\d{1,2}[.．、]\s|[-*]\s(?![>＞])")
_BETWEEN = re.compile(rf"(?:[\s+＋，,、；;。]|和(?=推论)|{_BULLET.pattern})*+")

Line = tuple[str, str]  # its place, and its text


@dataclass(frozen=True)
class Premise:
    text: str  # empty for a bare 推论1
    sources: tuple[int, ...] = ()  # counted from 1, as they are printed
    deductions: tuple[int, ...] = ()


@dataclass(frozen=True)
class Row:
    premises: tuple[Premise, ...]
    conclusion: str
    deduction: int | None = None  # its own number, by which later rows cite it. The last row needs none
    verdict: tuple[str, bool] | None = None  # an option's letter, and whether the row proves it

    @property
    def prose(self) -> str:
        return "".join(premise.text for premise in self.premises) + self.conclusion

    def mentions(self, kind: str) -> bool:
        """Whether its prose, and not only a citation, names a 史料 or a 推论 by number."""
        return any(match[1] == kind for match in _MENTION.finditer(self.prose))


def parse_chain(lines: Sequence[Line], sources: int) -> tuple[Row, ...]:
    """A row ends at its label and not at a line break, so it may be wrapped anywhere."""
    parts = [_unbulleted(text.lstrip()).strip() for _, text in lines]
    text, ends = "".join(parts), list(accumulate(map(len, parts)))
    if len(text) > MAX_CHARACTERS:
        raise UserError(
            f"{lines[0][0]}: a chain of {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}"
        )

    def fault(position: int, cause: str) -> UserError:
        place = lines[min(bisect_right(ends, position), len(lines) - 1)][0]
        return UserError(f"{place}: row {len(rows) + 1} of the chain {cause}")

    def check(position: int, cited: Premise) -> None:
        if missing := [number for number in cited.sources if not 1 <= number <= sources]:
            raise fault(position, f"cites 史料{missing[0]}, and there are {sources} sources")
        if missing := [number for number in cited.deductions if number not in known]:
            raise fault(position, f"cites 推论{missing[0]}, which no earlier row concludes")

    rows: list[Row] = []
    known: set[int | None] = set()  # the deductions of those rows
    at = 0
    while at < len(text):
        if not (arrow := _ARROW.search(text, at)):
            raise fault(at, "has no -> before a conclusion")
        label = _LABEL.search(text, arrow.end())
        conclusion = text[arrow.end() : label.start() if label else None].strip()
        if _ARROW.search(conclusion):
            raise fault(arrow.start(), "does not end in a label such as（推论1）, and another row follows")
        if not conclusion:
            raise fault(arrow.start(), "has nothing after its ->")
        premises, began = [], at
        while (at := _BETWEEN.match(text, at, arrow.start()).end()) < arrow.start():  # type: ignore[union-attr]
            if not (
                found := _BARE.match(text, at, arrow.start()) or _CITATION.search(text, at, arrow.start())
            ):
                raise fault(at, f"has a premise that cites nothing: {text[at : arrow.start()][:30]}")
            premise = _premise(text[at : found.start()].strip(), found[0])
            check(found.start(), premise)
            premises.append(premise)
            at = found.end()
        if not premises:
            raise fault(arrow.start(), "has nothing before its ->")
        for mention in _MENTION.finditer(text, began, label.start() if label else len(text)):
            check(mention.start(), _premise("", mention[0]))
        own, letter, judged = label.groups() if label else (None, None, None)
        if label and own and int(own) in known:
            raise fault(label.start(), f"concludes 推论{own} a second time")
        verdict = (chr(ord(letter.upper()) % 0xFEE0), judged == "正确") if letter else None
        rows.append(Row(tuple(premises), conclusion, int(own) if own else None, verdict))
        known.add(rows[-1].deduction)
        at = label.end() if label else len(text)
    return tuple(rows)


def format_chain(rows: Sequence[Row]) -> str:
    """What `parse_chain` reads back."""

    def premise(part: Premise) -> str:
        cited = "、".join([*(f"史料{n}" for n in part.sources), *(f"推论{n}" for n in part.deductions)])
        return cited if not (part.text or part.sources or part.deductions[1:]) else f"{part.text}（{cited}）"

    def label(row: Row) -> str:
        if row.verdict:
            return f"（选项{row.verdict[0]}{'正确' if row.verdict[1] else '错误'}）"
        return "" if row.deduction is None else f"（推论{row.deduction}）"

    return "\n".join(
        f"{' + '.join(map(premise, row.premises))} -> {row.conclusion}{label(row)}" for row in rows
    )


def _unbulleted(line: str) -> str:
    return line[bullet.end() :] if (bullet := _BULLET.match(line)) else line


def _premise(text: str, citation: str) -> Premise:
    """In 史料1、3 the second number is a source's too."""
    cited: dict[str, list[int]] = {"史料": [], "推论": []}
    kind = ""
    for named, number in re.findall(r"(?:(史料|推论)\s*)?(\d+)", citation):
        cited[kind := named or kind].append(int(number))
    return Premise(text, tuple(cited["史料"]), tuple(cited["推论"]))
