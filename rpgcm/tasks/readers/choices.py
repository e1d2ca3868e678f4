"""Questions with options, of which one is right."""

import re
from pathlib import Path

from closeread.overlap import group_copies
from closeread.sources import ANSWER, PASSAGE, STEM, Columns, answer_letters, read_questions
from rpgcm.tasks.readers.rows import IGNORE_KEY, Examples, task_rows
from rpgcm.tasks.task import Example, Task
from runkit.errors import UserError
from runkit.files.cache import fingerprint

MAX_BLANKS = 100  # in one text, which each blank's example repeats
_BLANK = re.compile(r"#idiom\d*#")


def questions(path: Path, task: Task) -> Examples:
    """Any layout that `closeread` knows."""
    columns = Columns(
        passage=task.column("text", *PASSAGE),
        stem=task.column("pair", *STEM),
        options=task.column("options"),
        answer=task.column("label", *ANSWER),
        header=task.header,
        ignore=task.ignore,
        ignore_key=IGNORE_KEY,
    )
    for question in group_copies(read_questions(path, task.encoding, columns)):
        if len(question.answer) > 1:
            raise UserError(
                f"{question.place}: the answer is {question.answer}, and this head picks one option"
            )
        yield Example(
            question.passage, question.answer, question.group, question.stem, question.options, question.place
        )


def idiom_blanks(path: Path, task: Task) -> Examples:
    """ChID, with an example for each blank, and FewCLUE's cut of it."""
    texts, lists = task.column("text", "content"), task.column("options", "candidates")
    truths = task.column("label", "groundTruth")
    for row in task_rows(path, task, texts, lists):
        content, candidates = row.text(texts), row.list(lists)
        if len(parts := _BLANK.split(content)) - 1 > MAX_BLANKS:
            raise row.error(f"{len(parts) - 1:,} blanks, and the limit is {MAX_BLANKS}")
        if row.get(truths) is None:
            candidates, answers = [candidates], [row.value((*truths, "answer"))]
        else:
            answers = row.list(truths)
        if not len(parts) - 1 == len(candidates) == len(answers) or not all(
            isinstance(c, list) for c in candidates
        ):
            raise row.error(
                f"{len(parts) - 1} #idiom# blank(s), {len(candidates)} list(s) of candidates "
                f"and {len(answers)} answer(s)"
            )
        for blank, (listed, answer) in enumerate(zip(candidates, answers, strict=True), 1):
            options = tuple(row.as_text(option, "a candidate").strip() for option in listed)
            text = "□□□□".join(parts[:blank]) + "【？】" + "□□□□".join(parts[blank:])
            gold = answer_letters(row, answer, options, first=0)
            yield Example(text, gold, fingerprint(content), options=options, place=row.place)
