"""A task's definition, and its examples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from runkit.predictions import Answer

# What each head reports.
METRICS = {
    "classes": ("accuracy", "macro_f1"),
    "choices": ("accuracy",),
    "spans": ("f1", "precision", "recall"),
    "marks": ("f1", "precision", "recall"),
}


@dataclass(frozen=True)
class Task:
    """The keys of conf/task/classification.yaml, where they are described."""

    name: str
    reader: str
    head: str
    metric: str
    labels: Sequence[str] | None = None
    columns: Mapping[str, Sequence[str]] = field(
        default_factory=lambda: {"text": ["text"], "label": ["label"]}
    )
    header: Sequence[str] = ()
    train: Sequence[str] = ("train",)
    test: Sequence[str] = ("dev",)

    @property
    def metrics(self) -> list[str]:
        """The main one first."""
        return list(dict.fromkeys([self.metric, *METRICS[self.head]]))

    def column(self, role: str) -> tuple[str, ...]:
        return tuple(self.columns.get(role) or ())


@dataclass(frozen=True)
class Example:
    text: str  # read in windows if it is long
    gold: Answer
    group: str  # a fingerprint of what it shares with its kin: the poem, the passage, or else its own text
    query: str = ""  # a question or a second text, which every window repeats
    options: tuple[str, ...] = ()
    place: str = field(default="", compare=False)  # its file and line
