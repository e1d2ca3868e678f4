"""Notes on a sentence's hard words, from a dictionary that the user names."""

import logging
import re
from pathlib import Path

import jieba

from closeread.letters import simplified
from runkit.errors import UserError
from runkit.files.accounting import Account
from runkit.files.records import read_records
from runkit.files.text_files import UTF8

log = logging.getLogger(__name__)

WORD, SENSES = ("word", "词", "字词"), ("annotation", "definition", "meaning", "释义")
_LONGEST_WORD, _LONGEST_NOTE = 8, 120  # characters
_COMMON = 20_000  # uses in jieba's 60 million words of modern Chinese, above which a word needs no note
_PLAIN_WORD = re.compile(rf"[\w，]{{1,{_LONGEST_WORD}}}")  # "藏匿", but not "**藏匿**" or "藏 cáng"


class Dictionary:
    """A table of words and their senses, one sense a line. A word may have several rows."""

    def __init__(self, path: Path, encoding: str = UTF8) -> None:
        self._senses: dict[str, list[str]] = {}
        for record in Account(path).rows(read_records(path, [WORD, SENSES], encoding=encoding)):
            record.get(WORD)  # so that a word without senses does not make its column count as unused
            if senses := record.text(SENSES, optional=True):
                lines = filter(None, map(str.strip, senses.splitlines()))
                self._senses.setdefault(record.text(WORD), []).extend(lines)
        if not self._senses:
            raise UserError(f"{path}: holds no words with their senses")
        if odd := [word for word in self._senses if not _PLAIN_WORD.fullmatch(word)]:
            log.warning(
                "%s: %d word(s) have markup, spaces or over %d characters, and may never be found: %r",
                path,
                len(odd),
                _LONGEST_WORD,
                odd[0],
            )
        jieba.setLogLevel(logging.WARNING)
        jieba.initialize()

    def notes(self, sentence: str, count: int) -> dict[str, str]:
        """For the words that are rarest in modern Chinese. The longest word at a place counts."""
        uses, at = {}, 0
        while at < len(sentence):
            candidates = (sentence[at : at + size] for size in range(_LONGEST_WORD, 0, -1))
            spellings = (spelt for word in candidates for spelt in (word, simplified(word)))
            if word := next((word for word in spellings if word in self._senses), ""):
                uses[word] = jieba.get_FREQ(simplified(word)) or 0
            at += len(word) or 1
        hard = sorted((word for word in uses if uses[word] <= _COMMON), key=uses.__getitem__)
        return {word: self._note(word) for word in hard[:count]}

    def _note(self, word: str) -> str:
        note, *others = self._senses[word]
        while others and len(note) + len(others[0]) < _LONGEST_NOTE:
            note += f"；{others.pop(0)}"
        return note if len(note) <= _LONGEST_NOTE else f"{note[:_LONGEST_NOTE]}…"
