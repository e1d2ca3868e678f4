"""What the readers share: a task's rows, with every field accounted for."""

import re
from collections.abc import Iterator
from pathlib import Path

from rpgcm.tasks.task import Example, Task
from runkit.files.accounting import Account
from runkit.files.cache import fingerprint
from runkit.files.names import Names, aliases
from runkit.files.records import Record, read_records
from runkit.predictions import Answer

Examples = Iterator[Example]

IGNORE_KEY = "task.ignore"
# A second text or a second label, such as text_b, sentence2 or label2.
_SECOND = re.compile(r"(text|sentence|label|文本|句子|标签)[ _]?(2|b|pair)|pair|hypothesis|labels")


def task_rows(path: Path, task: Task, *columns: Names) -> Iterator[Record]:
    """A field that the loop does not read is named, or refused if it rivals one of the `columns`."""
    rivals = {name for column in columns for name in aliases(column)}
    account = Account(
        path, lambda name, _: name in rivals or _SECOND.fullmatch(name), task.ignore, IGNORE_KEY
    )
    return account.rows(read_records(path, columns, task.header, encoding=task.encoding))


def text_example(place: str, text: str, gold: Answer, query: str = "") -> Example:
    """One that belongs with no other, unless their texts are the same."""
    return Example(text, gold, fingerprint(text), query, place=place)
