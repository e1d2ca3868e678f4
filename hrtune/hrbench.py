"""The HRBench record, its JSON Lines file, and its splits."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_uppercase

from closeread.questions import Question
from closeread.sources import answer_letters, unlettered
from hrtune.chains import Row, format_chain, parse_chain
from runkit.errors import UserError
from runkit.files.atomic import write_whole
from runkit.files.cache import fingerprint
from runkit.files.names import plain
from runkit.files.records import Record, json_lines

FORMAT_VERSION = 1
HARD = 3  # the experts' highest score for difficulty
STEM = "根据以上史料，哪些选项能够成立？"


@dataclass(frozen=True)
class HistoryQuestion:
    sources: tuple[str, ...]
    options: tuple[str, ...]
    answer: str  # the letters of the true options, in order
    chains: tuple[tuple[Row, ...], ...] = ()  # one for each option, or none: scoring needs none
    stem: str = STEM
    paper: str = ""  # that it was made from
    year: int | None = None  # of that paper
    difficulty: int | None = None  # 1 to 3
    place: str = field(default="", compare=False)
    reliability: int | None = None  # of the chains, 1 to 3
    provenance: Mapping[str, str] = field(default_factory=dict)  # such as its model, and whether reviewed

    def __post_init__(self) -> None:
        if not self.sources or not all(self.sources):
            raise self._fault("a source is empty, or there is none")
        if not 2 <= len(self.options) <= len(ascii_uppercase) or not all(self.options):
            raise self._fault(f"has {len(self.options)} option(s), and needs 2 to 26 that are not empty")
        for name, grade in (("difficulty", self.difficulty), ("reliability", self.reliability)):
            if grade not in (None, 1, 2, HARD):
                raise self._fault(f"its {name} is {grade}, not 1, 2 or 3")
        if self.chains and len(self.chains) != len(self.options):
            raise self._fault(f"has {len(self.options)} options, but {len(self.chains)} chain(s)")
        for letter, chain in zip(ascii_uppercase, self.chains, strict=False):
            if not chain:
                raise self._fault(f"the chain of option {letter} is empty")
            if wrong := [
                row.verdict for row in chain if row.verdict not in (None, (letter, letter in self.answer))
            ]:
                named, true = wrong[0] or ("", False)
                raise self._fault(
                    f"the chain of option {letter} concludes 选项{named}{'正确' if true else '错误'}, "
                    f"and the answer is {self.answer}"
                )

    @property
    def group(self) -> str:
        """The same for all questions from one paper, which no split may separate."""
        return fingerprint(plain(self.paper) or sorted(self.sources))

    def question(self) -> Question:
        """As a model is asked it."""
        tags = {name: str(value) for name in ("year", "difficulty") if (value := getattr(self, name))}
        passage = numbered_sources(self.sources)
        return Question("", self.stem, self.options, self.answer, passage, "", tags, self.place, self.group)

    def _fault(self, cause: str) -> UserError:
        return UserError(f"{self.place}: {cause}")


def numbered_sources(sources: Iterable[str]) -> str:
    return "\n\n".join(f"史料{number}：\n{source}" for number, source in enumerate(sources, 1))


def split_sources(passage: str) -> tuple[str, ...]:
    """What `numbered_sources` joined. Nothing if the numbers are out of order, or text comes before them."""
    opening, *parts = re.split(r"(?m)^[^\S\n]*史料 ?(\d{1,3}) ?(?:[:：]|$)", passage.replace("\r\n", "\n"))
    in_order = [*map(int, parts[::2])] == [*range(1, len(parts) // 2 + 1)]
    return tuple(part.strip() for part in parts[1::2]) if in_order and not opening.strip() else ()


def from_record(record: Record) -> HistoryQuestion:
    record.check_version(FORMAT_VERSION)

    def texts(name: str) -> tuple[str, ...]:
        return tuple(record.as_text(item, f"each of {name}").strip() for item in record.list(name))

    sources, options = texts("sources"), texts("options")
    options = unlettered(options) if len(options) <= len(ascii_uppercase) else options
    chains = [
        parse_chain([(f"{record.place}, option {letter}", line) for line in text.split("\n")], len(sources))
        for letter, text in zip(
            ascii_uppercase, texts("chains") if record.get("chains") else (), strict=False
        )
    ]
    answer = "".join(texts("answer")) if isinstance(record.get("answer"), list) else record.value("answer")
    return HistoryQuestion(
        sources,
        options,
        answer_letters(record, answer, options),
        tuple(chains),
        record.text("question", optional=True) or STEM,
        record.text("paper", optional=True),
        whole_number(record, "year"),
        whole_number(record, "difficulty"),
        record.place,
        whole_number(record, "reliability"),
        record.mapping("provenance"),
    )


def whole_number(record: Record, name: str) -> int | None:
    if not (text := plain(record.text(name, optional=True))):
        return None
    if not (text.isdecimal() and len(text) < 10):
        raise record.error(f"{name} must be a whole number, not {text[:20]!r}")
    return int(text)


def write_hrbench(path: Path, questions: Iterable[HistoryQuestion]) -> None:
    records = (
        {"format_version": FORMAT_VERSION, "paper": q.paper, "year": q.year, "difficulty": q.difficulty}
        | {"question": q.stem, "sources": q.sources, "options": q.options, "answer": q.answer}
        | {"chains": [*map(format_chain, q.chains)]}
        | ({"reliability": q.reliability} if q.reliability else {})
        | ({"provenance": dict(q.provenance)} if q.provenance else {})
        for q in questions
    )
    write_whole(path, json_lines(records))


def split_by_year(
    questions: Sequence[HistoryQuestion], year: int, key: str
) -> tuple[list[HistoryQuestion], list[HistoryQuestion]]:
    """Those from before `year` to train on, and the others to score. `key` is the year's setting."""
    firsts: dict[str, HistoryQuestion] = {}
    for question in questions:
        if question.year is None:
            raise UserError(f"{question.place}: has no year to split by: give it one, or set {key}=null")
        if (first := firsts.setdefault(question.group, question)).year != question.year:
            raise UserError(
                f"{question.place}: its paper is of {question.year}, but of {first.year} at {first.place}"
            )
    return [q for q in questions if (q.year or 0) < year], [q for q in questions if (q.year or 0) >= year]
