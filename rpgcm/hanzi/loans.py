"""Phonetic loans (通假字): a character written in place of another that sounds like it."""

import hashlib
import logging
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import digits

from rpgcm.hanzi.readings import simplified
from rpgcm.hanzi.strokes import is_han
from runkit.assets import GitHubFile
from runkit.errors import UserError
from runkit.records import Record, plain, read_records

log = logging.getLogger(__name__)

TEXTBOOK_PATH = Path(__file__).with_name("loans.tsv")
TONGJIAZI = GitHubFile(
    "frederick-wang/tongjiazi-resources",
    "cbf4665293aa19dc12b600d8f2b2c6ae80df8ea7",
    "corpus/tongjiazi_corpus.zip",
    "309142a0575fd155a690e824813632ed9980c9d7ca9b900adf2fbb33bf08792a",
)
# The authors lock their archives against crawlers, and publish the password in their README.
TONGJIAZI_PASSWORD = b"BEIJING_NORMAL_UNIVERSITY"
HELD_OUT_SHARE = 0.15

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


def load_loans(source: str) -> list[Loan]:
    """The distinct loans of "textbook", "tongjiazi", or a file.

    The file has the fields of the tongjiazi corpus, or those of `loans.tsv`.
    """
    if source == "tongjiazi":
        path = TONGJIAZI.fetch()
    else:
        path = TEXTBOOK_PATH if source == "textbook" else Path(source).expanduser()
    if not path.is_file():
        raise UserError(f"{source}: no such file: name textbook, tongjiazi, or a file")
    dropped: Counter[str] = Counter()
    found: list[Loan] = []
    for row in read_records(
        path, [("sentence", "语料文本"), ("original", "正字字头")], password=TONGJIAZI_PASSWORD
    ):
        if "语料文本" in row.fields:
            found += _from_tongjiazi(row, dropped)
        elif row.text("sentence").startswith("#"):
            dropped["commented out"] += 1
        else:
            found.append(_from_marked(row))
    loans = list(dict.fromkeys(found))
    dropped["repeated"] = len(found) - len(loans)
    reasons = ", ".join(f"{count} {reason}" for reason, count in dropped.items() if count) or "none"
    if not loans:
        raise UserError(f"{path}: holds no usable loans (dropped: {reasons})")
    log.info("%s: %d loans; dropped: %s", source, len(loans), reasons)
    return loans


def _from_marked(row: Record) -> Loan:
    marked, original = row.text("sentence"), row.text("original")
    parts = _MARK.split(marked)
    if len(parts) != 3 or not is_han(parts[1]):
        raise row.error(f"mark one Han character in {marked[:40]!r} with brackets, as in 不亦[说]乎")
    if not is_han(original):
        raise row.error(f"the original must be one Han character, not {original[:40]!r}")
    if original == parts[1]:
        raise row.error(f"{original} is given as its own original: name the character meant")
    return Loan("".join(parts), len(parts[0]), original)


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
