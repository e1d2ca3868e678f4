"""The question record."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from runkit.cache import fingerprint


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
    kin: str = field(default="", compare=False)  # its group, where that is not known from the passage alone

    @property
    def group(self) -> str:
        """The same for all questions on a passage, which no split may separate."""
        return self.kin or fingerprint(self.passage or [self.stem, sorted(self.options)])
