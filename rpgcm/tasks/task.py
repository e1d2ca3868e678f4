"""A task's definition, and its examples, and what guessing would score on them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import mean

from runkit.files.text_files import UTF8
from runkit.metrics.scores import measure
from runkit.predictions import Answer, Prediction

# What each head reports.
METRICS = {
    "classes": ("accuracy", "macro_f1"),
    "choices": ("accuracy",),
    "loan": ("accuracy",),
    "spans": ("f1", "precision", "recall"),
    "marks": ("f1", "precision", "recall"),
    "translation": ("bleu", "rouge_l"),
}


@dataclass(frozen=True)
class Task:
    """The keys of conf/task/classification.yaml, where they are described, and how a file is read."""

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
    instruction: str = ""
    ignore: Sequence[str] = ()
    into_classical: bool = False
    encoding: str = UTF8  # of the file that is being read
    as_sentences: bool = True  # a CoNLL file with no blank lines

    @property
    def metrics(self) -> list[str]:
        """The main one first."""
        return list(dict.fromkeys([self.metric, *METRICS[self.head]]))

    def column(self, role: str, *usual: str) -> tuple[str, ...]:
        """Its names in `columns`. A reader's `usual` names hold where the task has left the default."""
        names = tuple(self.columns.get(role) or ())
        return usual if usual and names in ((), (role,)) else names


@dataclass(frozen=True)
class Example:
    text: str  # read in windows if it is long
    gold: Answer
    group: str  # a fingerprint of what it shares with others: the poem, the passage, or else its own text
    query: str = ""  # a question or a second text, which every window repeats
    options: tuple[str, ...] = ()
    place: str = field(default="", compare=False)  # its file and line
    position: int = 0  # for the `loan` head: of the character that is asked about

    @property
    def labels(self) -> list[str]:
        """Its class, or the kind of each of its spans."""
        if isinstance(self.gold, tuple):
            return [kind for *_, kind in self.gold]
        return [] if self.options else [self.gold]


def baselines(task: Task, labels: Sequence[str], test: Sequence[Example]) -> dict[str, float]:
    """What needs no model: guessing, the commonest answer, or a source left as it is."""
    if task.head == "translation":
        copies = [Prediction("", example.group, example.gold, example.text) for example in test]
        return {f"copy_{metric}": measure(copies, metric) for metric in task.metrics}
    if task.metric != "accuracy":
        return {}
    return {
        "chance": mean(1 / len(example.options or labels) for example in test),
        "majority": max(Counter(example.gold for example in test).values()) / len(test),
    }
