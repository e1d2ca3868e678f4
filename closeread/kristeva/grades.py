"""Grades as people write them, against the cut. The arithmetic is exact, so 20/25 makes a cut of 80."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from runkit.files.names import plain
from runkit.files.records import Record

GRADE = ("grade", "score", "mark", "points")
OUT_OF = ("out_of", "out of", "points possible")
_NUMBER = r"(\d{1,4}(?:[.,]\d{1,2}|\.\d{3,20})?|\.\d{1,20})"
_GRADE = re.compile(rf"{_NUMBER} ?(?:(%|percent)|(?:/|out of|of) ?{_NUMBER})?(?: ?(?:points|pts|marks))?")
_NONE = ("", "-", "n/a", "na", "nan", "null", "none", "absent", "excused", "ex", "missing", "incomplete")
_MOST = Fraction(6, 5)  # of full marks, with extra credit


@dataclass(frozen=True)
class Cut:
    percent: float = 80
    out_of: float | None = None  # for bare numbers
    letters: Sequence[str] = ()  # those that pass

    def passed(self, rows: Sequence[Record]) -> list[bool | None]:
        """For the rows of one exam. None stands for no grade."""
        verdicts = [self._passed(row) for row in rows]
        bare = [
            (_number(match[1]), row)
            for row in rows
            if (match := _GRADE.fullmatch(_text(row))) and not (match[2] or match[3] or self._total(row))
        ]
        doubtful = [(value, row) for value, row in bare if 0 < value <= 1]
        if bare and 0 < (highest := max(bare, key=lambda pair: pair[0]))[0] <= 50:
            doubtful.append(highest)
        if doubtful:
            raise doubtful[0][1].error(
                f"the grade {_text(doubtful[0][1])} may not be a percentage: set data.out_of to the full "
                "marks (100 for percentages), or write grades as in 22/25"
            )
        return verdicts

    def _passed(self, row: Record) -> bool | None:
        if (text := _text(row)) in _NONE:
            return None
        if re.fullmatch("[a-f][+-]?", letter := _letter(text)):
            if not self.letters:
                raise row.error(
                    f"the grade {letter.upper()} is a letter: list those that pass, as in "
                    "'data.passing_letters=[A+,A,A-,B+,B,B-]'"
                )
            return letter in map(_letter, self.letters)
        if not (match := _GRADE.fullmatch(text)):
            # Not quoted, since a cell in the wrong column may be a name.
            raise row.error("the grade is not a number, a percentage, a letter or a share such as 22/25")
        total = _number(match[3]) if match[3] else Fraction(100) if match[2] else self._total(row) or 100
        if not total or (share := _number(match[1]) / total) > _MOST:
            raise row.error(f"the grade {text} is far above {float(total):g}: check it, or data.out_of")
        return 100 * share >= Fraction(str(self.percent))

    def _total(self, row: Record) -> Fraction | None:
        if not (text := row.text(OUT_OF, optional=True)):
            return Fraction(str(self.out_of)) if self.out_of else None
        if not re.fullmatch(_NUMBER, text := plain(text)) or not _number(text):
            raise row.error("out_of must be a number above 0")
        return _number(text)


def _text(row: Record) -> str:
    if not any(name in row.fields for name in GRADE):
        row.value(GRADE)
    return plain(row.text(GRADE, optional=True))


def _letter(text: str) -> str:
    return re.sub("[−–]", "-", plain(text).replace(" ", ""))


def _number(text: str) -> Fraction:
    return Fraction(text.replace(",", "."))
