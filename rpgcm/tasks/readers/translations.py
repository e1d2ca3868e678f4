"""Texts and their translations."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from rpgcm.tasks.readers.rows import Examples, task_rows, text_example
from rpgcm.tasks.task import Example, Task
from runkit.errors import UserError
from runkit.files.records import read_lines

# Function words that are common in one form of Chinese, and rare in the other.
_MODERN = re.compile("[的了这這们們他你吗嗎呢把很]")
_CLASSICAL = re.compile("[之曰矣乎焉哉其而也]")


def pairs(path: Path, task: Task) -> Examples:
    """A text and its translation."""
    source, target = task.column("text"), task.column("label")
    for row in task_rows(path, task, source, target):
        yield text_example(row.place, row.text(source), row.text(target))


def aligned_lines(path: Path, task: Task) -> Examples:
    """A file of texts, and one of their translations. `task.columns` gives the endings of the two names."""
    translations = aligned_target(path, task)
    sides = [
        [(place, line.strip()) for place, line in read_lines(file, task.encoding)]
        for file in (path, translations)
    ]
    sources, targets = (sum(bool(line) for _, line in side) for side in sides)
    if sources != targets:
        raise UserError(f"{path}: {sources:,} lines of text, but {translations.name} has {targets:,}")
    for (place, source), (other, target) in zip_longest(*sides, fillvalue=("", "")):
        if source and target:
            yield text_example(place, source, target)
        elif source or target:  # skipping it might shift every later pair
            raise UserError(f"{place if source else other}: the same line of the other file is blank")


def check_direction(path: Path, examples: Sequence[Example]) -> None:
    """Refuses a file whose sources are plainly modern Chinese, and whose translations are classical."""
    sources = "".join(example.text for example in examples)
    targets = "".join(str(example.gold) for example in examples)
    modern = len(_MODERN.findall(sources)), len(_MODERN.findall(targets))
    classical = len(_CLASSICAL.findall(sources)), len(_CLASSICAL.findall(targets))
    if modern[0] >= 3 + 3 * modern[1] and classical[1] > classical[0]:
        raise UserError(
            f"{path}: the sources read as modern Chinese, and the translations as classical: swap "
            "task.columns.text and task.columns.label, or set task.into_classical=true and task.instruction"
        )


def aligned_target(path: Path, task: Task) -> Path:
    """The file of translations beside a source file."""
    if (ending := _ending(path, task)) is None:
        raise UserError(
            f"{path}: not a file of sources, whose name ends in {' or '.join(task.column('text'))}: "
            "name that one, or set task.columns.text"
        )
    names = [path.name[: -len(ending)] + other for other in task.column("label")]
    # Listing the folder for each of its files would take quadratic time.
    found = [file for name in names if (file := path.parent / name).is_file()] or [
        file for file in path.parent.iterdir() if file.name.lower() in map(str.lower, names)
    ]
    if len(found) != 1:
        raise UserError(
            f"{path}: {len(found)} files of translations beside it, named {' or '.join(names)}, and it "
            "needs one: set task.columns.label to the ending of its name"
        )
    return found[0]


def aligned_sources(folder: Path, task: Task) -> dict[Path, str]:
    """Each source file under the folder, and its path there without its ending."""
    return {
        file: file.relative_to(folder).as_posix()[: -len(ending)].rstrip("./_-")
        for file in sorted(folder.rglob("[!.]*"))
        if (ending := _ending(file, task)) and file.is_file()
    }


def _ending(file: Path, task: Task) -> str | None:
    return next((end for end in task.column("text") if file.name.lower().endswith(end.lower())), None)
