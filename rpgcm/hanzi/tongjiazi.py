"""The files of the tongjiazi set (Wang, Zhang, Zhang and Hu, 2023): a corpus of loans, and its evaluation.

More than half of the corpus's sentences are also in the evaluation files.
"""

import json
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from runkit.errors import UserError, first_line
from runkit.files.assets import GitHubFile

_pinned = partial(
    GitHubFile, "frederick-wang/tongjiazi-resources", "cbf4665293aa19dc12b600d8f2b2c6ae80df8ea7"
)
CORPUS = _pinned(
    "corpus/tongjiazi_corpus.zip", "309142a0575fd155a690e824813632ed9980c9d7ca9b900adf2fbb33bf08792a"
)
EVALUATION = _pinned(
    "evaluation/tongjiazi_evaluation.zip", "67c5412b9bb72d057b581a63440193c2ef2931ad16a95f404589fa9c8eeed17d"
)
# The authors lock their archives against crawlers, and publish the password in their README.
PASSWORD = b"BEIJING_NORMAL_UNIVERSITY"
EVALUATION_FILES = ("based_detection", "based_recognition", "extended_detection", "extended_recognition")


class Question(NamedTuple):
    place: str
    sentence: str
    position: int | None  # of the loan, in recognition
    answer: Any  # in detection, the loans' positions; in recognition, the original


def fetch() -> Path:
    """The folder of the two archives, fetched on first use."""
    CORPUS.fetch()
    return EVALUATION.fetch().parent


def locate(folder: Path, file: GitHubFile) -> Path:
    """One of the archives, in a copy of the authors' repository or directly in `folder`."""
    for path in (folder / file.path, folder / Path(file.path).name):
        if path.is_file():
            return path
    raise UserError(f"{folder}: has no {file.path}: name a copy of the repository {file.repository}")


def read_evaluation(archive: Path, name: str) -> Iterator[Question]:
    """One of `EVALUATION_FILES`. Each field of a line is itself JSON, in a string."""
    place = f"{archive}, {name}.jsonl"
    try:
        with zipfile.ZipFile(archive) as files:
            lines = files.read(f"{name}.jsonl", PASSWORD).splitlines()
        for number, line in enumerate(lines, 1):
            place, row = f"{archive}, {name}.jsonl, line {number}", json.loads(line)
            asked = json.loads(row["input"])
            yield Question(place, asked["sentence"], asked.get("pos"), json.loads(row["output"]))
    except (OSError, zipfile.BadZipFile, RuntimeError, ValueError, KeyError, TypeError) as error:
        raise UserError(f"{place}: not the tongjiazi set's evaluation ({first_line(error)})") from error


def evaluated_sentences(archive: Path) -> list[str]:
    """The extended detection has those of the other three files."""
    return [question.sentence for question in read_evaluation(archive, "extended_detection")]
