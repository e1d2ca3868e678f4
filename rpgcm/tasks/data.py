"""A task's examples as its three splits, none of which holds a copy of another's text."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from closeread.copies import copies_among, join_copies, wordings
from rpgcm.tasks.files import Selection, find_files, read_examples
from rpgcm.tasks.labels import NO_VALUE, find_labels, show_counts, spelt
from rpgcm.tasks.network import Card, History
from rpgcm.tasks.originals import candidates
from rpgcm.tasks.task import Example, Task
from runkit.errors import UserError
from runkit.files.cache import fingerprint
from runkit.files.names import plain
from runkit.files.splits import at_most, divide, hold_out, take

log = logging.getLogger(__name__)

DEFAULT_CUT = 0.8
PAIRS_TO_SHOW = 64  # nothing is trained on translations, so only this many are cut from a scored file


@dataclass(frozen=True)
class Splits:
    train: list[Example]
    heldout: list[Example]  # a slice of the training data, for curves and for choosing settings
    test: list[Example]  # scored once, at the end
    labels: list[str]
    history: History
    copies: int = 0  # training examples that were left out, since they copy a scored one

    @cached_property
    def signature(self) -> str:
        parts = (self.train, self.heldout, self.test)
        rows = [[fingerprint(e.text, e.gold, e.query, e.options) for e in part] for part in parts]
        return fingerprint(rows, self.labels)


def load_splits(task: Task, data: Selection) -> Splits:
    train_files, test_files = find_files(task, data)
    test = read_examples(task, data, test_files)
    train = read_examples(task, data, train_files) if train_files else []
    if train and data.cut:
        log.warning("%s: has a training file, so data.cut is not used", task.name)
    if task.head == "translation":
        if blank := next((pair for pair in train + test if NO_VALUE.fullmatch(plain(pair.gold))), None):
            raise UserError(f"{blank.place}: {blank.gold} is no translation: mend it, or remove the row")
        labels = []
    elif task.head == "loan":  # a scored original that is no candidate counts as wrong
        labels = candidates(str(example.gold) for example in train or test)
    else:
        labels = find_labels(task, train or test)
        train, test = spelt(task, train, labels), spelt(task, test, labels)

    count = len(train)
    if not train_files:
        train, test = _cut(task, data, test, test_files[0])
    elif not data.keep_copies and train_files != test_files:  # one file as both is a check that it can be fit
        train = _without_copies(task, train, test)
    copies = count - len(train) if train_files else 0
    sample, test = at_most(train, data.max_train), at_most(test, data.max_test)
    if task.head == "translation":
        return Splits(sample, [], test, [], History(cut=not train_files), copies)

    shown = {label for example in train for label in example.labels}
    if len(shown) < {"choices": 0, "classes": 2}.get(task.head, 1):
        raise UserError(
            f"{(train_files or test_files)[0]}: shows {len(shown)} label(s), so there is nothing to learn"
        )
    show_counts(task, [] if task.head == "loan" else labels, sample, test)
    seen = {name for names in _names(sample if train_files else train) for name in names}
    history = History(sorted(seen), cut=not train_files, sampled=len(sample) < len(train))
    groups = None if data.keep_copies else _joined(sample)
    return Splits(*hold_out(sample, data.heldout, groups), test, labels, history, copies)


def load_first_splits(task: Task, data: Selection) -> Splits:
    """As release 0.1 made them, for a run that it started."""
    return load_splits(replace(task, as_sentences=False), replace(data, keep_copies=True))


def load_test(task: Task, data: Selection, card: Card) -> list[Example]:
    """For a fine-tuned model: the scored file, less any part that was cut from it for training."""
    files = find_files(task, data)[1]
    examples = read_examples(task, data, files)
    if task.head != "loan":
        examples = spelt(task, examples, card.labels)
    if not (card.history.cut and (seen := find_seen(examples, card.history.groups))):
        return at_most(examples, data.max_test)
    examples = examples if data.keep_copies else _regrouped(examples)
    trained = {examples[index].group for index in seen}
    unseen = [example for example in examples if example.group not in trained]
    if not unseen:
        raise UserError(f"{files[0]}: the model was trained on all of it")
    log.info("%s: leaving out the %d examples of its training cut", task.name, len(examples) - len(unseen))
    return at_most(unseen, data.max_test)


def find_seen(examples: Sequence[Example], history: Collection[str]) -> list[int]:
    """The indices of those that a model with these `History.groups` was trained on, in whatever edition."""
    seen = set(history)
    return [index for index, names in enumerate(_names(examples)) if not seen.isdisjoint(names)]


def _cut(
    task: Task, data: Selection, examples: list[Example], file: Path
) -> tuple[list[Example], list[Example]]:
    """The scored file's examples to train on, and those to score."""
    count = (data.cut or DEFAULT_CUT) * len(examples)
    if data.cut is None and task.head == "translation":
        count = min(PAIRS_TO_SHOW, len(examples) / 5)
    elif data.cut is None and task.train and data.path.is_dir():
        raise UserError(
            f"{data.path}: no training file named {' or '.join(task.train)}: add it, or set "
            f"data.cut={DEFAULT_CUT} to train on that share of {file.name} and score the rest"
        )
    if data.keep_copies:
        train, test = take(examples, count, "cut")
    else:
        # Copies are not independent, so a score's interval counts them as one group too.
        joined = _regrouped(examples)
        train, test = divide(joined, [example.group for example in joined], count, "cut")
    if not test:
        raise UserError(f"{file}: too few different texts to both train and score on")
    log.info("%s: no training file, so %d examples are cut from %s", task.name, len(train), file)
    return train, test


def _without_copies(task: Task, train: list[Example], test: list[Example]) -> list[Example]:
    copies, scored = copies_among(_texts(train), _texts(test)), {example.group for example in test}
    copies |= {index for index, example in enumerate(train) if example.group in scored}
    if len(copies) == len(train):
        raise UserError(
            f"{train[0].place}: every training example is a copy of a scored one: score other texts, "
            "or set data.keep_copies=true"
        )
    if copies:
        log.info(
            "%s: %d training examples duplicate a scored one, and are left out. The first is %s",
            *(task.name, len(copies), train[min(copies)].place),
        )
    return [example for index, example in enumerate(train) if index not in copies]


def _texts(examples: Sequence[Example]) -> list[str]:
    """A question with no passage is known by its stem and options."""
    return [example.text or "".join([example.query, *sorted(example.options)]) for example in examples]


def _joined(examples: Sequence[Example]) -> list[str]:
    return join_copies([example.group for example in examples], _texts(examples))


def _regrouped(examples: Sequence[Example]) -> list[Example]:
    return [replace(example, group=group) for example, group in zip(examples, _joined(examples), strict=True)]


def _names(examples: Sequence[Example]) -> list[tuple[str, str]]:
    """What a model's history knows each example by: its group, and its text whatever the punctuation."""
    worded = zip(examples, wordings(_texts(examples)), strict=True)
    return [(example.group, fingerprint(wording or example.text)) for example, wording in worded]
