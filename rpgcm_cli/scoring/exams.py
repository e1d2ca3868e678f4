"""An LLM task's questions, and the subsets that its scores are broken down by."""

import logging
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from closeread.ac_eval import read_ac_eval
from closeread.crisis.periods import period_of
from closeread.gaokao import read_gaokao
from closeread.questions import Question
from closeread.sources import read_questions, some
from hrtune.files import read_hrbench
from hrtune.hrbench import HARD, split_by_year
from rpgcm_cli.data_sources import locate_source
from rpgcm_cli.schemas.llm import Exam
from runkit.errors import UserError
from runkit.files.accounting import name_unused
from runkit.files.names import plain
from runkit.files.records import matching_files
from runkit.files.text_files import UTF8

log = logging.getLogger(__name__)

_READERS: dict[str, Callable[[Path, str], list[Question]]] = {
    "gaokao": read_gaokao,
    "ac_eval": read_ac_eval,
    "questions": read_questions,
}
_ORDER = ("simple", "medium", "hard", "ancient", "middle", "near_ancient")
_MOST_SUBSETS = 50
_SUBSETS: dict[str, Callable[[Question], str | None]] = {
    "answer": lambda question: f"answer_{question.answer}",
    "period": lambda question: period_of(question) or "undated",
    "hard": lambda question: "hard" if question.tags.get("difficulty") == str(HARD) else None,
}


def read_exam(task: Exam, path: Path | None, encoding: str) -> list[Question]:
    if not (path or task.source):
        raise UserError(f"task={task.name} has no public source to fetch: set data.path to your questions")
    encoding = encoding if path else UTF8
    path = locate_source(task.source, path, task.folder)
    if task.reader != "hrbench":
        read = _READERS[task.reader]
        return some(path, [question for file in _files(task, path) for question in read(file, encoding)])
    questions = read_hrbench(path, encoding)
    year = task.test_year
    if year is not None and not (questions := split_by_year(questions, year, "task.test_year")[1]):
        raise UserError(f"{path}: has no question from {year} or later: task.test_year=null scores all")
    return [question.question() for question in questions]


def subsets(task: Exam, questions: Sequence[Question]) -> Iterator[tuple[str, list[int]]]:
    """Each one's name, and its questions' indices. Any other key of `task.by` is a tag."""
    taken: set[str] = set()
    for key in task.by:
        members: dict[str, list[int]] = {}
        for index, question in enumerate(questions):
            if name := _SUBSETS[key](question) if key in _SUBSETS else plain(question.tags.get(key, "")):
                members.setdefault(name, []).append(index)
        if not members and key not in _SUBSETS:
            known = ", ".join(
                ["answer", "period", *sorted({tag for q in questions for tag in q.tags} - {"period"})]
            )
            log.warning("task.by: no question has %s, so it gets no rows. There are %s", key, known)
        if len(members) > _MOST_SUBSETS:
            raise UserError(f"task.by: {key} has {len(members):,} values, and the limit is {_MOST_SUBSETS}")
        for name in sorted(members, key=lambda name: ((*_ORDER, name).index(name), name)):
            yield f"{key}_{name}" if name in taken else name, members[name]
        taken |= members.keys()


def _files(task: Exam, path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    for names in task.files:
        if files := [file for name in names for file in matching_files(path, [name])]:
            name_unused(path, files)
            return files
    wanted = " or ".join(names[0] for names in task.files)
    raise UserError(f"{path}: has no file named {wanted}: give the questions' file as data.path")
