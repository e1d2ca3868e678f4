"""A course's table of essays: the last version of each that makes the cut, with no student's name in it."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from closeread.kristeva.grades import GRADE, OUT_OF, Cut
from closeread.kristeva.names import Names
from closeread.kristeva.students import Student, identify
from closeread.kristeva.words import find_words, visible, words
from closeread.ledger import Ledger
from closeread.parts import even_parts
from runkit.errors import UserError
from runkit.files.cache import fingerprint
from runkit.files.names import plain
from runkit.files.records import Record, read_records
from runkit.files.text_files import UTF8, TextFile

log = logging.getLogger(__name__)

STAGE = "essays"
MOST_ROWS = 5000
MOST_CHARACTERS = {"passage": 20_000, "essay": 200_000}

_EXAM = ("exam", "assignment")
_REVISION = ("revision", "revised", "version", "attempt")
_VERSIONS = dict.fromkeys(("", "no", "n", "false", "original", "first"), 0)
_VERSIONS |= dict.fromkeys(("yes", "y", "x", "true", "revised", "revision", "resubmission", "final"), 1000)
_FILE = re.compile(r"[^\n]{1,400}\.(txt|md|docx?|pdf|odt|rtf|pages|x?html?)", re.I)
_ADDRESS = re.compile(r"https?://\S+|[!-~]{1,400}\.[a-z]{2,5}|[!-~]{3,400}[/\\][!-~]{1,400}")


@dataclass(frozen=True)
class Essay:
    passage: str
    text: str
    line: str  # of the table, such as "line 3": a file's name may hold a student's
    id: str

    def parts(self, characters: int) -> list[str]:
        """Cut between paragraphs where that can be done, or else between words."""
        parts = even_parts(self.text, characters, ("\n\n", "\n", " "))
        return [part.strip() for part in parts if part.strip()]


@dataclass(frozen=True)
class _Entry:
    row: Record
    student: Student
    passage: str
    text: str

    @property
    def line(self) -> str:
        return self.row.place.rpartition(", ")[2]


def read_essays(
    path: Path,
    cut: Cut,
    ledger: Ledger,
    private: Sequence[str] = (),
    public: Sequence[str] = (),
    encoding: str = UTF8,
) -> tuple[list[Essay], Names]:
    """In the order of their ids, since a table's is often that of the names."""
    if path.is_dir():
        raise UserError(f"{path}: is a folder: name a table of student, passage, essay and grade")
    try:
        rows = list(islice(read_records(path, ["passage", "essay", GRADE], encoding=encoding), MOST_ROWS + 1))
    except UserError as error:  # what was found in the header's place is a student's row
        raise UserError(str(error).partition(", found ")[0]) from None
    if not 0 < len(rows) <= MOST_ROWS:
        raise UserError(f"{path}: has {'too many' if rows else 'no'} essays: 1 to {MOST_ROWS:,} can be read")
    students = identify(rows)
    entries = [
        _entry(row, student, path.parent, encoding) for row, student in zip(rows, students, strict=True)
    ]
    if not any(
        word.isalpha() and len(word) > 1 for s in students for word in s.name.replace(",", " ").split()
    ):
        log.warning("%s: has no student's name, so one in an essay stays in it: add a column `name`", path)
    listed = {text for student in students for text in (student.name, *student.aliases)}
    authors = [row.text("passage_author", optional=True) for row in rows]
    names = Names({*listed, *private}, {*authors, *public})
    for passage, entry in {entry.passage: entry for entry in reversed(entries)}.items():
        if names.has_whole(passage):
            raise entry.row.error(
                "the passage holds a student's whole name: take it out, or, if it is also that of a "
                "character or an author, list it in data.public_names"
            )

    users: dict[str, set[object]] = defaultdict(set)  # who writes each word in lower case
    for entry in entries:
        for word in {match[0] for match in find_words(entry.text) if match[0].islower()}:
            users[word].add(entry.student.key)
    essays: dict[tuple[str, str], Essay] = {}
    for entry in _chosen(entries, cut, ledger):
        spellings = (text.partition("@")[0] for text in (entry.student.name, *entry.student.aliases))
        own = [part for text in spellings for part in words(text) if users[part] <= {entry.student.key}]
        text = names.hide(entry.text, entry.passage, own)
        # The id is of the essay as it was written, since what is hidden in it changes with the class list.
        essay = Essay(entry.passage, text, entry.line, fingerprint(entry.passage, entry.text)[:10])
        if (first := essays.setdefault((essay.passage, text), essay)) is not essay:
            ledger.drop(STAGE, entry.line, "a copy", f"of {first.line}")
    _account_for_columns(path, rows)
    ledger.close(STAGE, len(essays))
    if not essays:
        reasons = ", ".join(sorted({row["reason"] for row in ledger.dropped}))
        raise UserError(
            f"{path}: no essay has a grade of {cut.percent:g}% or more (data.min_grade): {reasons}"
        )
    return sorted(essays.values(), key=lambda essay: essay.id), names


def _account_for_columns(path: Path, rows: Sequence[Record]) -> None:
    """Names those that were not read. It quotes no cell, since any may hold a student's name."""
    unused: dict[str, None] = {}
    for row in rows:
        for names in (GRADE, _REVISION, _EXAM):
            filled = [name for name in names if row.get(name) is not None]
            if len({plain(row.get(name)) for name in filled}) > 1:
                raise row.error(f"{' and '.join(filled)} differ, and only one is read: rename the other")
        unused |= dict.fromkeys(name for _, name, _ in row.unused())
    # Full marks are not looked at beside a grade that has its own.
    if names_left := [name for name in unused if name not in OUT_OF]:
        log.info("%s: unused columns: %s", path, ", ".join(names_left))


def _entry(row: Record, student: Student, folder: Path, encoding: str) -> _Entry:
    if "essay" not in row.fields:
        row.value("essay")
    essay = _text(row, "essay", row.text("essay", optional=True), folder, encoding)
    passage = _text(row, "passage", row.text("passage", optional=not essay), folder, encoding)
    return _Entry(row, student, passage, essay)


def _text(row: Record, column: str, text: str, folder: Path, encoding: str) -> str:
    """The cell, or the file that it names."""
    most = MOST_CHARACTERS[column]
    if file := _FILE.fullmatch(text):
        if file[1].lower() not in ("txt", "md"):
            raise row.error(f"the {column} is a .{file[1].lower()} file: save it as .txt or .md")
        name = Path(text.replace("\\", "/"))
        if name.is_absolute() or ".." in name.parts:  # a student may have typed the cell
            raise row.error(f"the {column}'s file must be named from the table's folder, and lie inside it")
        path = folder / name
        try:
            text = TextFile(path, encoding).text(4 * most)
        except UserError as error:
            cause = str(error).removeprefix(str(path)).lstrip(",: ")
            raise row.error(f"the {column}'s file, looked for from the table's folder: {cause}") from None
        if not text.strip() and column == "passage":
            raise row.error("the passage's file is empty")
    elif _ADDRESS.fullmatch(text):
        raise row.error(f"the {column} is a link or a file's name: give its text, or a .txt or .md file")
    if len(text) > most:
        raise row.error(f"the {column} has {len(text):,} characters, and the limit is {most:,}")
    return visible(text).replace("\r\n", "\n").strip()


def _chosen(entries: Sequence[_Entry], cut: Cut, ledger: Ledger) -> list[_Entry]:
    """A revision replaces its original first, and is then held to the cut by its own grade."""
    exams: dict[object, list[_Entry]] = defaultdict(list)
    for entry in entries:
        exam = plain(entry.row.text(_EXAM, optional=True))
        exams[exam or words(entry.passage)].append(entry)
    chosen = []
    for exam_entries in exams.values():
        versions: dict[object, dict[int, tuple[_Entry, bool]]] = defaultdict(dict)
        for entry, passed in zip(exam_entries, cut.passed([e.row for e in exam_entries]), strict=True):
            if passed is None or not entry.text:
                ledger.drop(STAGE, entry.line, "no grade" if entry.text else "no essay")
            elif (
                first := versions[entry.student.key].setdefault(_version(entry.row), (entry, passed))[0]
            ) is not entry:
                raise entry.row.error(
                    f"{first.line} has the same student and exam: mark the later essay in a column "
                    "`revision`, or tell two students of one name apart in a column `student_id`"
                )
        for own in versions.values():
            *earlier, (last, passed) = (own[number] for number in sorted(own))
            for entry, _ in earlier:
                ledger.drop(STAGE, entry.line, "replaced by its revision", last.line)
            if passed:
                chosen.append(last)
            else:
                ledger.drop(STAGE, last.line, "under the cut")
    return chosen


def _version(row: Record) -> int:
    text = plain(row.text(_REVISION, optional=True))
    if number := re.fullmatch(r"(?:v|version |draft |revision )?([0-9]{1,2})", text):
        return int(number[1])
    if text not in _VERSIONS:
        raise row.error("revision must be empty, a number, yes or no, or original or revised")
    return _VERSIONS[text]
