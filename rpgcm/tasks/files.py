"""Which of the user's files a task trains on and scores, and their examples."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from rpgcm.books.files import books_matching
from rpgcm.hanzi import tongjiazi
from rpgcm.tasks.readers import LOAN_READERS, READERS
from rpgcm.tasks.readers.translations import aligned_sources, aligned_target, check_direction
from rpgcm.tasks.task import Example, Task
from runkit.errors import UserError
from runkit.files.accounting import check_text, name_unused
from runkit.files.records import matching_files
from runkit.files.text_files import UTF8


@dataclass(frozen=True)
class Selection:
    """The `data` keys of conf/recipe/finetune.yaml, where they are described."""

    path: Path
    test: Path | None = None
    cut: float | None = None
    heldout: float = 0.05
    max_train: int | None = None
    max_test: int | None = None
    keep_copies: bool = False
    encoding: str = UTF8  # of the files that the user named
    fetched: bool = False  # whether `path` is the task's public source


def find_files(task: Task, data: Selection) -> tuple[list[Path], list[Path]]:
    """The files to train on, if there are any, and those to score. The folder's others are named."""
    for key, path in (("data.path", data.path), ("data.test", data.test)):
        if path and not path.exists():
            raise UserError(f"{key}={path}: no such file or folder")
    if data.path.is_file():
        return ([data.path], [data.test]) if data.test else ([], [data.path])
    if task.reader in LOAN_READERS:  # whose folder is read as the corpus less the evaluation's sentences
        return [data.path], [data.test or tongjiazi.locate(data.path, tongjiazi.EVALUATION)]
    if task.reader == "aligned_lines":
        train, test = _aligned(task, data)
        used = [*train, *test, *(aligned_target(file, task) for file in train + test)]
    elif task.reader == "punctuated_texts" and any("/" in pattern for pattern in task.train):
        test = [data.test] if data.test else books_matching(data.path, task.test)
        train = [file for file in books_matching(data.path, task.train) if file not in test]
        used = train + test
    else:
        train = matching_files(data.path, task.train)
        if not (test := [data.test] if data.test else matching_files(data.path, task.test)):
            raise UserError(
                f"{data.path}: no file named {' or '.join(task.test)} to score {task.name} on: "
                "name it with data.test, or give one file as data.path to both train and score on parts of it"
            )
        used = train + test
    name_unused(data.path, used)
    return train, test


def read_examples(task: Task, data: Selection, files: Sequence[Path]) -> list[Example]:
    examples: list[Example] = []
    for file in files:
        encoding = UTF8 if data.fetched and file != data.test else data.encoding
        found = list(READERS[task.reader](file, replace(task, encoding=encoding)))
        for example in found:
            gold = [example.gold] if isinstance(example.gold, str) else []
            for text in (example.text, example.query, *example.options, *gold):
                check_text(example.place, text)
        if task.head == "translation" and not task.into_classical:
            check_direction(file, found)
        examples += found
    if not examples:
        raise UserError(f"{files[0]}: holds no examples")
    return examples


def _aligned(task: Task, data: Selection) -> tuple[list[Path], list[Path]]:
    """Source files at any depth, each named by its path less its ending. One to train on is not scored."""
    names = aligned_sources(data.path, task)

    def first(patterns: Sequence[str], taken: Collection[Path] = ()) -> list[Path]:
        left = {file: name.lower() for file, name in names.items() if file not in taken}
        found = ([file for file in left if fnmatchcase(left[file], p.lower())] for p in patterns)
        return next(filter(None, found), [])

    train = first(task.train)
    if not (test := [data.test] if data.test else first(task.test, set(train))):
        raise UserError(
            f"{data.path}: no file to score whose name ends in {' or '.join(task.column('text'))} and whose "
            f"path before that is {' or '.join(task.test)}: set task.columns.text or task.test"
        )
    return train, test
