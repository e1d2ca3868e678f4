"""Who a gradebook's row is of, from every column that tells it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from closeread.kristeva.words import words
from runkit.files.names import plain
from runkit.files.records import Record

# Whole headers, less their spaces and punctuation. "Assignment name" is no student's.
_NAME = re.compile("student|(student)?s?(full|first|given|fore|middle|last|family|sur|display|legal)?names?")
_ID = re.compile(
    "(student|sisuser|sislogin|user|login|net)id|student(number|no)|idnumber|username|login"
    "|(student)?email(address)?"
)
_NICKNAME = re.compile("(student)?(nick|preferred|chosen)(first)?name")


@dataclass(frozen=True)
class Student:
    key: object  # the same in all of a student's rows
    name: str
    aliases: tuple[str, ...]  # ids, addresses and nicknames


def identify(rows: Sequence[Record]) -> list[Student]:
    """By id, or else by name, with "Doe, Jane" the same as "jane doe"."""
    found = []
    ids_of: dict[frozenset[str], set[str]] = defaultdict(set)
    for row in rows:
        name, ids = " ".join(_cells(row, _NAME)), _cells(row, _ID)
        if not (name or ids):
            raise row.error("no student: give a name or id under `student`, to find revisions and to hide")
        if plain(name) == "points possible":
            raise row.error("holds the full marks, not an essay: remove it, and give them in data.out_of")
        found.append((spelling := frozenset(words(name)), name, ids))
        ids_of[spelling].update(map(plain, ids[:1]))
    students = []
    for row, (spelling, name, ids) in zip(rows, found, strict=True):
        own = {plain(ids[0])} if ids else ids_of[spelling]
        key = min(own) if len(own) == 1 else spelling
        students.append(Student(key, name, (*ids, *_cells(row, _NICKNAME))))
    return students


def _cells(row: Record, header: re.Pattern[str]) -> list[str]:
    columns = sorted(column for column in row.fields if header.fullmatch(re.sub(r"[\W_]", "", column)))
    return [text for column in columns if (text := row.text(column, optional=True))]
