"""Phonetic loans (通假字): a character written in place of another that sounds like it."""

import hashlib
import json
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from string import digits

from transformers.utils import cached_file

from closeread.copies import copies_among, wordings
from rpgcm.hanzi import tongjiazi
from rpgcm.hanzi.readings import simplified
from rpgcm.hanzi.strokes import is_han
from runkit.errors import UserError
from runkit.files.accounting import Account
from runkit.files.cache import fingerprint
from runkit.files.names import plain
from runkit.files.records import Record, read_json, read_records
from runkit.files.text_files import UTF8

log = logging.getLogger(__name__)

TEXTBOOK_PATH = Path(__file__).with_name("loans.tsv")
HELD_OUT_SHARE = 0.15
RECORD = "loans.json"  # in an export
_RECORD_VERSION = 1

_MARK = re.compile(r"[\[［【](.)[\]］】]")


@dataclass(frozen=True)
class Loan:
    """`sentence[position]` is written where `original` is meant."""

    sentence: str
    position: int
    original: str

    @property
    def loan(self) -> str:
        return self.sentence[self.position]

    @property
    def held_out(self) -> bool:
        """Whether the pair is kept for evaluation: the same in any source, script and direction."""
        pair = "".join(sorted(map(simplified, (self.loan, self.original))))
        return int.from_bytes(hashlib.sha256(pair.encode()).digest()[:4]) < HELD_OUT_SHARE * 2**32


def load_loans(source: str, encoding: str = UTF8) -> list[Loan]:
    """The distinct loans of a source.

    That is "textbook", "tongjiazi", or a file with the fields of either. It may also be "tongjiazi_train" or
    a copy of that set's repository, and its evaluation's sentences and their copies are then left out.
    """
    path, evaluated = Path(source).expanduser(), []
    if source == "textbook":
        path = TEXTBOOK_PATH
    elif source == "tongjiazi":
        path = tongjiazi.CORPUS.fetch()
    elif source == "tongjiazi_train" or path.is_dir():
        folder = tongjiazi.fetch() if source == "tongjiazi_train" else path
        path = tongjiazi.locate(folder, tongjiazi.CORPUS)
        evaluated = tongjiazi.evaluated_sentences(tongjiazi.locate(folder, tongjiazi.EVALUATION))
    if not path.is_file():
        raise UserError(f"{source}: no such file: name textbook, tongjiazi_train, tongjiazi, or a file")
    dropped: Counter[str] = Counter()
    found: list[Loan] = []
    needed = [("sentence", "语料文本"), ("original", "正字字头")]
    if source in ("textbook", "tongjiazi") or evaluated:
        rows = read_records(path, needed, password=tongjiazi.PASSWORD)
    else:
        rows = Account(path).rows(read_records(path, needed, password=tongjiazi.PASSWORD, encoding=encoding))
    for row in rows:
        if "语料文本" in row.fields:
            found += _from_tongjiazi(row, dropped)
        elif row.text("sentence").startswith("#"):
            dropped["commented out"] += 1
        else:
            found.append(_from_marked(row))
    loans = list(dict.fromkeys(found))
    dropped["repeated"] = len(found) - len(loans)
    copies = copies_among([loan.sentence for loan in loans], evaluated) if evaluated else set()
    loans = [loan for index, loan in enumerate(loans) if index not in copies]
    dropped["in the set's evaluation"] = len(copies)
    reasons = ", ".join(f"{count} {reason}" for reason, count in dropped.items() if count) or "none"
    if not loans:
        raise UserError(f"{path}: holds no usable loans (dropped: {reasons})")
    log.info("%s: %d loans; dropped: %s", source, len(loans), reasons)
    return loans


def record_loans(export: Path, loans: Iterable[Loan], earlier: Iterable[str] = ()) -> None:
    """Note in a model's folder which sentences it was trained on, so that a later score can say so.

    `earlier` is what `recorded_loans` gives for its backbone.
    """
    sentences = map(fingerprint, wordings([loan.sentence for loan in loans if not loan.held_out]))
    (export / RECORD).write_text(
        json.dumps({"format_version": _RECORD_VERSION, "sentences": sorted({*sentences, *earlier})})
    )


def recorded_loans(model: str | Path) -> set[str]:
    """The sentences' fingerprints, as a fine-tuning's history has them. A model may have no record."""
    try:
        file = cached_file(str(Path(model).expanduser()), RECORD)  # of a folder or a hub id
    except OSError:
        return set()
    if not file:
        return set()
    record = Record(file, next(read_json(Path(file)))[1])
    record.check_version(_RECORD_VERSION)
    return set(record.fields["sentences"])


def marked_loan(row: Record, column: str) -> tuple[str, int]:
    """A sentence without the brackets around its loan, and the loan's position."""
    parts = _MARK.split(marked := row.text(column))
    if len(parts) != 3 or not is_han(parts[1]):
        raise row.error(f"mark one Han character in {marked[:40]!r} with brackets, as in 不亦[说]乎")
    return "".join(parts), len(parts[0])


def _from_marked(row: Record) -> Loan:
    loan = Loan(*marked_loan(row, "sentence"), row.text("original"))
    if not is_han(loan.original):
        raise row.error(f"the original must be one Han character, not {loan.original[:40]!r}")
    if loan.original == loan.loan:
        raise row.error(f"{loan.original} is given as its own original: name the character meant")
    return loan


def _from_tongjiazi(row: Record, dropped: Counter[str]) -> Iterator[Loan]:
    sentence = row.text("语料文本", strip=False)
    # Headwords carry the dictionary's homograph number: 耗3.
    head, original = (row.text(name).rstrip(digits) for name in ("通假字字头", "正字字头"))
    positions = [plain(position) for position in row.text("标注位置").split(",")]
    if not all(re.fullmatch("-?[0-9]{1,9}", position) for position in positions):
        raise row.error("标注位置 must be a number, or several between commas")
    for position in map(int, positions):
        character = sentence[position : position + 1]
        if not (is_han(head) and is_han(original)):
            dropped["with a headword that is not one character"] += 1
        elif position < 0 or simplified(character) != simplified(head):
            dropped["whose position is not at the loan character"] += 1
        elif character == original:
            dropped["already written with the original"] += 1
        else:
            yield Loan(sentence, position, original)
