"""Phonetic loans (通假字): a character written in place of another that sounds like it."""

import csv
import hashlib
import json
import logging
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from string import digits

from rpgcm.hanzi.readings import simplified
from rpgcm.hanzi.strokes import is_han
from runkit.assets import GitHubFile
from runkit.errors import UserError, first_line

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

    The file is the tongjiazi corpus (.zip or .jsonl), or else a TSV laid out like `loans.tsv`.
    """
    if source == "tongjiazi":
        path = TONGJIAZI.fetch()
    else:
        path = TEXTBOOK_PATH if source == "textbook" else Path(source).expanduser()
    if not path.is_file():
        raise UserError(f"{source}: no such file: name textbook, tongjiazi, or a .tsv, .jsonl or .zip file")
    parse = _parse_tongjiazi if path.suffix.lower() in (".zip", ".jsonl") else _parse_tsv
    dropped: Counter[str] = Counter()
    found = list(parse(path, dropped))
    loans = list(dict.fromkeys(found))
    dropped["repeated"] = len(found) - len(loans)
    reasons = ", ".join(f"{count} {reason}" for reason, count in dropped.items() if count) or "none"
    if not loans:
        raise UserError(f"{path}: holds no usable loans (dropped: {reasons})")
    log.info("%s: %d loans; dropped: %s", source, len(loans), reasons)
    return loans


def _parse_tsv(path: Path, dropped: Counter[str]) -> Iterator[Loan]:
    header: list[str] = []
    for where, line in _lines(path):
        try:
            cells = [cell.strip() for cell in next(csv.reader([line], delimiter="\t", strict=True))]
        except csv.Error as error:
            raise UserError(f'{where}: a stray " ({first_line(error)}): write quotes as “ and ”') from error
        if cells[0].startswith("#"):
            continue
        if not header:
            header = [cell.lower() for cell in cells]
            if not {"sentence", "original"} <= set(header):
                raise UserError(f"{where}: expected a header with sentence and original, separated by a tab")
            continue
        if [cell.lower() for cell in cells] == header:  # two lists joined end to end
            continue
        row = dict(zip(header, cells, strict=False))
        marked, original = row.get("sentence", ""), row.get("original", "")
        parts = _MARK.split(marked)
        if len(parts) != 3 or not is_han(parts[1]):
            raise UserError(f"{where}: mark one Han character in {marked!r} with brackets, as in 不亦[说]乎")
        if not is_han(original):
            raise UserError(f"{where}: the original must be one Han character after a tab, not {original!r}")
        if original == parts[1]:
            raise UserError(f"{where}: {original} is given as its own original: name the character meant")
        yield Loan("".join(parts), len(parts[0]), original)


def _parse_tongjiazi(path: Path, dropped: Counter[str]) -> Iterator[Loan]:
    for where, line in _lines(path):
        try:
            record = json.loads(line)
            sentence = record["语料文本"]
            # A number or a list such as "1, 31". Headwords carry the dictionary's homograph number: 耗3.
            written = {int(p): sentence[int(p) :][:1] for p in str(record["标注位置"]).split(",")}
            head, original = record["通假字字头"].rstrip(digits), record["正字字头"].rstrip(digits)
        except KeyError as error:
            raise UserError(f"{where}: no field {error}: expected the tongjiazi corpus.jsonl") from error
        except (ValueError, TypeError, AttributeError) as error:
            raise UserError(f"{where}: not a tongjiazi corpus record ({first_line(error)})") from error
        for position, character in written.items():
            if not (is_han(head) and is_han(original)):
                dropped["with a headword that is not one character"] += 1
            elif position < 0 or simplified(character) != simplified(head):
                dropped["whose position is not at the loan character"] += 1
            elif character == original:
                dropped["already written with the original"] += 1
            else:
                yield Loan(sentence, position, original)


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    """Each line that is not blank, after the `file:line` that an error should name."""
    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                content = archive.read("corpus.jsonl", pwd=TONGJIAZI_PASSWORD)
        else:
            content = path.read_bytes()
    except (OSError, KeyError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path}: could not be read ({first_line(error)})") from error
    for number, raw in enumerate(content.splitlines(), 1):
        try:
            line = raw.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise UserError(f"{path}:{number}: not UTF-8: save the file as UTF-8") from error
        if line.strip():
            yield f"{path}:{number}", line
