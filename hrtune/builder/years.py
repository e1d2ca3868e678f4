"""The year in which a paper came out, which decides whether it is trained on or scored."""

import logging
import re
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from hrtune.builder.papers import Paper
from hrtune.hrbench import whole_number
from runkit.files.accounting import Account
from runkit.files.names import plain
from runkit.files.records import read_records
from runkit.files.text_files import UTF8

log = logging.getLogger(__name__)

FIRST, LAST = 1900, 2099
_NAME, _YEAR = ("paper", "file", "论文"), ("year", "年份")
_FOLDER = re.compile(r"(?:md_)?(20\d\d)年?")
_FILE = re.compile(r"(?:^|[_ (（\[])(20\d\d)(?:$|[_ )）\]])")  # never 1949-2009, or 2008年的…
_NUMBERED = re.compile(r"文章编号\W{0,3}\d{4}\W?\d{3}[\dX]\(((?:19|20)\d\d)\)")
_ISSUE = re.compile(r"((?:19|20)\d\d)年(?:第?[\d一二三四五六七八九十]{1,3}[期卷辑]|\d{1,2}月(?!\d{1,2}日))")
_JOURNAL = re.compile(r"[\d一二三四五六七八九十][期卷辑]|No\.|Vol\.")  # or a month may be the subject's
_MASTHEAD = 4  # blocks


class Year(NamedTuple):
    value: int | None
    origin: str


def read_years(path: Path, names: Collection[str], encoding: str = UTF8) -> dict[str, int]:
    """A table of `paper` and `year`. A paper goes by its name or by its file's, where only one has that."""
    papers: dict[str, list[str]] = {}
    for name in names:
        papers.setdefault(plain(name.rpartition("/")[2]), []).append(name)
    papers |= {plain(name): [name] for name in names}
    years: dict[str, int] = {}
    strays = []
    for record in Account(path, _is_read).rows(read_records(path, [_NAME, _YEAR], encoding=encoding)):
        given = plain(record.text(_NAME)).replace("\\", "/")
        bare = re.sub(r"(?:_content_list\.json|\.pdf|\.md|\.markdown)$", "", given)
        year = whole_number(record, next((name for name in _YEAR if record.get(name)), "year"))
        if year is not None and not FIRST <= year <= LAST:
            raise record.error(f"the year {year} is not from {FIRST} to {LAST}")
        if len(found := papers.get(given) or papers.get(bare, [])) > 1:
            raise record.error(f"{given} may mean {found[0]} or {found[1]}")
        if not found:
            strays.append(f"{record.place} ({given})")
        elif year and years.setdefault(found[0], year) != year:
            raise record.error(f"{found[0]} is of {year} here, and of {years[found[0]]} above")
    if strays:
        log.warning("%d row(s) name no paper in data.path, such as %s", len(strays), strays[0])
    return years


def _is_read(name: str, _: object) -> bool:
    """Such a column is left over only where another of its kind says something else."""
    return name in (*_NAME, *_YEAR)


def find_year(paper: Paper, file: Path) -> Year:
    """Never from the notes, which cite other papers, or from a PDF's own date, which is its download's."""
    if match := _NUMBERED.search(_squeezed(paper.text("body", "note", "margin"))):
        return Year(int(match[1]), "article number")
    opening = [block.text for block in paper.blocks[:_MASTHEAD] if block.kind == "body"]
    masthead = [text for text in opening if len(text) < 80 and not text.endswith("。")]
    for origin, text in (("running head", paper.text("margin")), ("masthead", "|".join(masthead))):
        if len(years := set(_ISSUE.findall(_squeezed(text)))) == 1 and _JOURNAL.search(_squeezed(text)):
            return Year(int(years.pop()), origin)
    if len(named := set(_FILE.findall(paper.name.rpartition("/")[2]))) == 1:
        return Year(int(named.pop()), "file name")
    for folder in reversed(file.resolve().parent.parts[-3:]):  # MinerU puts a paper two folders down
        if match := _FOLDER.fullmatch(folder):
            return Year(int(match[1]), "folder name")
    return Year(None, "unknown")


def _squeezed(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace(" ", "")
