"""Phonetic loans: the tongjiazi set's corpus and evaluation, or a table of the user's."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from rpgcm.hanzi import tongjiazi
from rpgcm.hanzi.loans import load_loans
from rpgcm.hanzi.variants import usual_form
from rpgcm.tasks.readers.rows import Examples, text_example
from rpgcm.tasks.task import Task
from runkit.errors import UserError

KIND = "loan"


def loan_positions(path: Path, task: Task) -> Examples:
    """A sentence, with a span for each character of it that is a loan."""
    if _is_evaluation(path):
        marked = [(q.place, q.sentence, q.answer) for q in _questions(path, task, "detection")]
    else:
        by_sentence = defaultdict(list)
        for loan in load_loans(str(path), task.encoding):
            by_sentence[loan.sentence].append(loan.position)
        marked = [(str(path), sentence, positions) for sentence, positions in by_sentence.items()]
    for place, sentence, positions in marked:
        inside = sorted({position for position in positions if 0 <= position < len(sentence)})
        yield text_example(place, sentence, tuple((position, position + 1, KIND) for position in inside))


def loan_originals(path: Path, task: Task) -> Examples:
    """A sentence and the position of a loan in it. The answer is the original, in its usual form."""
    if _is_evaluation(path):
        rows = list(_questions(path, task, "recognition"))
    else:
        loans = load_loans(str(path), task.encoding)
        rows = [tongjiazi.Question(str(path), loan.sentence, loan.position, loan.original) for loan in loans]
    for place, sentence, position, original in rows:
        if position is None or not 0 <= position < len(sentence):
            raise UserError(f"{place}: the position {position} is not in its sentence")
        gold = original if usual_form(original) == sentence[position] else usual_form(original)
        yield replace(text_example(place, sentence, gold), position=position)


def _is_evaluation(path: Path) -> bool:
    return path.name == Path(tongjiazi.EVALUATION.path).name


def _questions(path: Path, task: Task, kind: str) -> list[tongjiazi.Question]:
    names = [name for name in tongjiazi.EVALUATION_FILES if name.endswith(kind)]
    if task.test[0] not in names:
        raise UserError(f"task.test={task.test[0]}: choose {' or '.join(names)}")
    return list(tongjiazi.read_evaluation(path, task.test[0]))
