"""Texts that each have one class."""

from pathlib import Path

from rpgcm.tasks.readers.rows import Examples, task_rows, text_example
from rpgcm.tasks.task import Example, Task
from runkit.files.cache import fingerprint
from runkit.files.names import plain

_SENTIMENTS = {
    "1": "negative",
    "2": "implicit negative",
    "3": "neutral",
    "4": "implicit positive",
    "5": "positive",
}


def labelled_texts(path: Path, task: Task) -> Examples:
    """A text, perhaps a second one, and a class."""
    text, pair, label = map(task.column, ("text", "pair", "label"))
    for row in task_rows(path, task, *filter(None, (text, label, pair))):
        yield text_example(row.place, row.text(text), row.text(label), query=row.text(pair) if pair else "")


def poems(path: Path, task: Task) -> Examples:
    """FSPC. A poem and each of its lines are examples, as in WYWEB's own code."""
    poem = task.column("text", "poem")
    sentiments = task.column("label", "sentiments", "setiments")  # the second is the original set's spelling
    for row in task_rows(path, task, poem):
        lines = [line.strip() for line in row.text(poem).split("|")]
        nested = row.get(sentiments)
        labels = row if nested is None else row.part(row.place, nested)
        group = fingerprint(whole := "，".join(lines) + "。")
        if not all(lines) or labels.get(f"line{len(lines) + 1}") is not None:
            raise row.error("the poem's lines, between vertical bars, do not match its sentiments")
        for key, text in [("holistic", whole), *((f"line{n}", line) for n, line in enumerate(lines, 1))]:
            label = labels.text(key)
            yield Example(text, _SENTIMENTS.get(plain(label), label), group, place=row.place)
