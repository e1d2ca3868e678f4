"""Each benchmark's own files, and users' tables, as examples. `task.reader` names one of `READERS`."""

from collections.abc import Callable
from pathlib import Path

from rpgcm.tasks.readers import choices, classes, loans, spans, translations
from rpgcm.tasks.readers.rows import Examples
from rpgcm.tasks.task import Task

LOAN_READERS = (loans.loan_positions.__name__, loans.loan_originals.__name__)
READERS: dict[str, Callable[[Path, Task], Examples]] = {
    reader.__name__: reader
    for reader in (
        classes.labelled_texts,
        classes.poems,
        choices.questions,
        choices.idiom_blanks,
        spans.offsets,
        spans.mentions,
        spans.conll,
        spans.tagged_words,
        spans.marked_characters,
        spans.punctuated_texts,
        loans.loan_positions,
        loans.loan_originals,
        translations.pairs,
        translations.aligned_lines,
    )
}
