"""AC-EVAL's tables, one a subject, in which a question's passage and stem share a cell."""

import re
from dataclasses import replace
from pathlib import Path

from closeread.questions import Question
from closeread.sources import ANSWER, STEM, from_rows
from runkit.files.records import Record, read_records
from runkit.files.text_files import UTF8

_STEM = re.compile("(?:对|关于[^，。]{1,10}，)?(?:下列|以下|下面)[^。]{0,100}。?$")
_SHORTEST_PASSAGE = 40  # characters


def read_ac_eval(path: Path, encoding: str = UTF8) -> list[Question]:
    rows = []
    for number, row in enumerate(read_records(path, [STEM, ANSWER], encoding=encoding)):
        text = row.text(STEM).replace("\\n", "\n")  # as some of its cells spell a line break
        cut = found.start() if (found := _STEM.search(text, _SHORTEST_PASSAGE)) else 0
        parts = {"passage": text[:cut], "question": text[cut:], "id": f"{path.stem}-{number}"}
        rows.append(Record(row.place, row.fields | parts))
    return [replace(question, tags={"subject": path.stem}) for question in from_rows(path, rows)]
