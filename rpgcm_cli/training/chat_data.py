"""HR-tuning's examples, from the user's files to tokens to train and validate on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

from closeread.chat import ChatFormat
from closeread.copies import copies_among, join_copies
from hrtune import packing
from hrtune.files import find_files, read_files, resolve
from hrtune.hrbench import HistoryQuestion, split_by_year
from hrtune.instructions import Conversation
from hrtune.lessons import make_lessons
from hrtune.weights import Pretrained
from rpgcm_cli.schemas.hrtune import HrtuneConfig, Lessons
from rpgcm_cli.training.own_split import own_split
from runkit.errors import UserError
from runkit.files.accounting import name_unused
from runkit.files.cache import fingerprint
from runkit.files.splits import Part, hold_out

log = logging.getLogger(__name__)

_FIRST_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".txt", ".md", ".zip")  # of release 0.1


@dataclass(frozen=True)
class Conversations:
    train: list[Conversation]
    validation: list[Conversation]  # from files that are named so
    counts: dict[str, float]


@dataclass(frozen=True)
class Data:
    train: list[packing.Encoded]
    heldout: list[packing.Encoded]
    counts: dict[str, float]
    signature: str


def load_conversations(config: HrtuneConfig) -> Conversations:
    return _read(config, find_files(_path(config)))


def load_data(config: HrtuneConfig, source: Pretrained) -> Data:
    chat = ChatFormat(source.tokenizer)

    def as_first_released() -> Data:
        """A folder's own files were all trained on, and its subfolders were not read."""
        path = _path(config)
        files = sorted(file for part in find_files(path).values() for file in part)
        if path.is_dir():
            files = [file for file in files if file.parent == path and file.suffix.lower() in _FIRST_SUFFIXES]
        kept = config.model_copy(update={"data": config.data.model_copy(update={"keep_copies": True})})
        return _encode(kept, _read(kept, {"train": files, "validation": [], "test": []}), chat)

    return own_split(
        config.run_dir,
        lambda: _encode(config, load_conversations(config), chat),
        as_first_released,
        lambda data: data.signature,
    )


def show_example(example: packing.Encoded, source: Pretrained) -> None:
    """As the model sees it, decoded from its tokens."""
    text = ""
    for is_target, run in groupby(zip(example.ids.tolist(), example.targets, strict=True), lambda p: p[1]):
        piece = source.tokenizer.decode([token for token, _ in run])
        text += f"⟦{piece}⟧" if is_target else piece
    log.info("The first example, with the tokens that are trained on between ⟦ and ⟧:\n\n%s\n", text)


def _path(config: HrtuneConfig) -> Path:
    if config.data.path is None:
        raise UserError("set data.path to your questions or instructions: HRBench itself is not published")
    return resolve(config.data.path)


def _read(config: HrtuneConfig, files: dict[Part, list[Path]]) -> Conversations:
    data, path = config.data, _path(config)
    if not files["train"]:
        raise UserError(
            f"{path}: holds only test and validation files: add one to train on, or name one file"
        )
    if path.is_dir():
        name_unused(path, [file for part in files.values() for file in part])
    for part in ("validation", "test"):
        if names := ", ".join(str(file.relative_to(path)) for file in files[part]):
            log.info("%s: not trained on, since they are named as %s files: %s", path, part, names)
    read = {part: read_files(files[part], config.encoding, data.ignore) for part in files}
    everything = [question for questions, _ in read.values() for question in questions]
    lessons, counts = _lessons(data, read["train"][0], everything)
    if not (train := lessons + read["train"][1]):
        raise UserError(f"{path}: no row of a chain is left to train on: check the chains and data.test_year")
    validation, test = (
        make_lessons(questions, everything, data.sets, data.cite)[0] + instructions
        for questions, instructions in (read["validation"], read["test"])
    )
    conversations = Conversations(train, validation, counts)
    others = validation + test
    return _without_copies(conversations, others) if others and not data.keep_copies else conversations


def _lessons(
    data: Lessons, questions: Sequence[HistoryQuestion], everything: Sequence[HistoryQuestion]
) -> tuple[list[Conversation], dict[str, float]]:
    if not questions:
        return [], {}
    year = data.test_year
    train = questions if year is None else split_by_year(questions, year, "data.test_year")[0]
    lessons, rows = make_lessons(train, everything, data.sets, data.cite)
    log.info(
        "%d of %d questions are trained on. Of their chains' rows, %d are used; %d hold or judge an option, "
        "%d start from a deduction, and %d name a source's number in their prose.",
        *(len(train), len(everything), *rows.values()),
    )
    return lessons, {f"data/{name}_rows_n": count for name, count in rows.items()}


def _without_copies(conversations: Conversations, others: Sequence[Conversation]) -> Conversations:
    train, copies = conversations.train, set()
    for ours, theirs in zip(_texts(train), _texts(others), strict=True):
        copies |= copies_among(ours, theirs)
    if len(copies) == len(train):
        raise UserError(
            f"{train[0].place}: every training example is a copy of a test or validation example: "
            "remove those files, or set data.keep_copies=true"
        )
    if copies:
        log.info(
            "%d training examples copy a test or validation example, and are left out. The first is %s",
            *(len(copies), train[min(copies)].place),
        )
    kept = [conversation for index, conversation in enumerate(train) if index not in copies]
    return replace(conversations, train=kept, counts=conversations.counts | {"data/copies_n": len(copies)})


def _texts(conversations: Sequence[Conversation]) -> tuple[list[str], list[str]]:
    """Each one's first question, and all that is said in it: a translation each way shares the second."""
    spoken = [[text for role, text in c.turns if role != "system"] for c in conversations]
    return [texts[0] for texts in spoken], ["".join(texts) for texts in spoken]


def _encode(config: HrtuneConfig, conversations: Conversations, chat: ChatFormat) -> Data:
    data, length = config.data, config.batch.length
    parts = conversations.train, conversations.validation
    if not conversations.validation:
        groups = None if data.keep_copies else join_copies([c.group for c in parts[0]], *_texts(parts[0]))
        parts = hold_out(parts[0], data.heldout, groups)
    (train, long), (heldout, more) = (packing.encode(part, chat, length) for part in parts)
    if too_long := long + more:
        cause = f"{too_long[0]}: one of {len(too_long):,} example(s) longer than batch.length={length} tokens"
        if not train:
            raise UserError(f"{cause}: raise that")
        if data.too_long == "error":
            raise UserError(f"{cause}: raise that, or set data.too_long=drop")
        log.warning("%s, which are left out", cause)
    tokens = sum(len(example.ids) for example in train)
    log.info(
        "%s examples of %s tokens to train on, and %d held out",
        f"{len(train):,}",
        f"{tokens:,}",
        len(heldout),
    )
    sizes = {"data/train_n": len(train), "data/heldout_n": len(heldout), "data/too_long_n": len(too_long)}
    signature = fingerprint(
        [[fingerprint(example.ids.tolist()) for example in part] for part in (train, heldout)]
    )
    return Data(train, heldout, conversations.counts | sizes, signature)
