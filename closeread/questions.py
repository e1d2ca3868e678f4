"""The question record, and this project's own file of them, which `read_questions` reads like any other."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from string import ascii_uppercase

from runkit.files.atomic import write_whole
from runkit.files.cache import fingerprint
from runkit.files.records import json_lines

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Question:
    id: str  # the source's own, where it has one
    stem: str
    options: tuple[str, ...]  # without their letters
    answer: str  # the letters of the right options, in order: "B", or "AD"
    passage: str = ""
    translation: str = ""  # of the passage, into modern Chinese
    tags: Mapping[str, str] = field(default_factory=dict)  # such as its source and difficulty
    place: str = field(default="", compare=False)  # its file and line
    assigned_group: str = field(default="", compare=False)  # where the passage alone does not tell it
    background: Mapping[str, str] = field(default_factory=dict)  # text on its people, offices, eras, dynasty

    @property
    def signature(self) -> str:
        """Changes with anything that is asked or answered."""
        return fingerprint(self.passage, self.stem, self.options, self.answer)

    @property
    def group(self) -> str:
        """The same for all questions on a passage, which no split may separate."""
        return self.assigned_group or fingerprint(self.passage or [self.stem, sorted(self.options)])


def write_questions(path: Path, questions: Iterable[Question]) -> None:
    """As JSON Lines. A kill leaves the old file or the new one."""
    rows = (
        {"format_version": FORMAT_VERSION, "id": q.id, "passage": q.passage, "question": q.stem}
        | {"options": dict(zip(ascii_uppercase, q.options, strict=False)), "answer": q.answer}
        | {"translation": q.translation, "tags": dict(q.tags), "background": dict(q.background)}
        | {"kin": q.assigned_group}  # the key that format version 1 gave it
        for q in questions
    )
    write_whole(path, json_lines(rows))
