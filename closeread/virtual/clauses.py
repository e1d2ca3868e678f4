"""Ways to split each option into clauses, which can be looked up and judged one at a time."""

import ast
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from string import ascii_uppercase
from typing import Annotated, Protocol

from pydantic import BaseModel, Field, StringConstraints, TypeAdapter

from closeread.letters import letters
from closeread.llm import Asker, Rejection
from closeread.passages import phrases
from closeread.questions import Question
from closeread.virtual import prompts
from runkit.errors import UserError
from runkit.files.accounting import Account
from runkit.files.names import plain
from runkit.files.records import read_records
from runkit.files.text_files import UTF8

log = logging.getLogger(__name__)

Clauses = list[list[str]]  # for each option of a question
_Texts = Annotated[
    list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]],
    Field(max_length=50),
]
_TEXTS = TypeAdapter(_Texts)
_SHORTEST = 8  # characters. Less is an opener, such as 在对策中, and makes no claim.
_COMMAS, _BRACKETS = ("，", "；", ",", ";"), list(zip("“《（(", "”》）)", strict=True))
_LONGEST_LIST = 10_000  # characters
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")  # "'甲'" in "['甲', '乙']"
_LEAST_SHARED = 1 / 3  # of its clauses' characters are in an option
_MOST_FOREIGN = 0.1  # of the options, whose clauses may be worded so freely as to share less


class Splitter(Protocol):
    def split(self, questions: Sequence[Question]) -> list[Clauses]: ...


class WholeOptions:
    def split(self, questions: Sequence[Question]) -> list[Clauses]:
        return [[[option] for option in question.options] for question in questions]


class PunctuationClauses:
    """Cuts at commas, semicolons and stops. Unlike AMR, it does not give a clause its missing subject."""

    def split(self, questions: Sequence[Question]) -> list[Clauses]:
        return [[self._cut(option) or [option] for option in question.options] for question in questions]

    def _cut(self, option: str) -> list[str]:
        clauses: list[str] = []
        for phrase in phrases(option):
            last = clauses[-1] if clauses else "。"
            is_open = any(last.count(left) > last.count(right) for left, right in _BRACKETS)
            is_tail = len(phrase) < _SHORTEST - 2 and not phrase.endswith(_COMMAS)
            if is_open or (last.endswith(_COMMAS) and (len(last) < _SHORTEST or is_tail)):
                clauses[-1] += phrase
            else:
                clauses.append(phrase)
        return [clause[:-1] if clause.endswith(_COMMAS) else clause for clause in clauses]


class ClauseFile:
    """Rows of a key, such as 10_A for option A of the question with the id 10, and a list of clauses."""

    def __init__(self, path: Path, encoding: str = UTF8) -> None:
        self.path = path
        self._clauses: dict[tuple[str, str], list[str]] = {}
        columns = ["key", "clauses"]
        for record in Account(path).rows(read_records(path, columns, columns, encoding=encoding)):
            if not (key := re.fullmatch(r"(.+)_([A-Za-z])(?:_\d+)?", record.text("key"))):
                raise record.error("the key must be a question's id and an option's letter, such as 10_A")
            value = record.value("clauses")
            try:
                listed = ast.literal_eval(value.strip()[:_LONGEST_LIST]) if isinstance(value, str) else value
                clauses = _TEXTS.validate_python(listed)
            except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
                raise record.error(
                    "the clauses must be a list of up to 50 texts, as in ['…', '…']"
                ) from error
            if isinstance(value, str) and len(_QUOTED.findall(value)) > len(clauses):
                raise record.error("a comma is missing between two clauses")  # Python would join them
            if self._clauses.setdefault((plain(key[1]), key[2].upper()), clauses) != clauses:
                raise record.error(f"{key[1]}_{key[2]} has other clauses further up")
        if not self._clauses:
            raise UserError(f"{path}: holds no clauses")

    def split(self, questions: Sequence[Question]) -> list[Clauses]:
        found = []
        owners: dict[str, Question] = {}
        for question in questions:
            if not question.id:
                raise UserError(f"{question.place}: has no id, and {self.path} goes by ids")
            if owners.setdefault(plain(question.id), question) != question:
                raise UserError(
                    f"{question.place}: {self.path} goes by ids, and {question.id!r} is not unique"
                )
            keys = [(plain(question.id), letter) for letter in ascii_uppercase[: len(question.options)]]
            if missing := [key for key in keys if key not in self._clauses]:
                raise UserError(f"{self.path}: has no row {'_'.join(missing[0])}, for {question.place}")
            found.append(
                [self._clauses[key] or [text] for key, text in zip(keys, question.options, strict=True)]
            )
        # Ids such as 10 are in every set, and balancing moves options.
        foreign = [
            f"option {letter} of {question.place}"
            for question, own in zip(questions, found, strict=True)
            for letter, option, clauses in zip(ascii_uppercase, question.options, own, strict=False)
            if len((used := set(letters("".join(clauses)))) & set(letters(option)))
            < _LEAST_SHARED * len(used)
        ]
        if len(foreign) > _MOST_FOREIGN * sum(map(len, found)):
            raise UserError(
                f"{self.path}: is for other questions, or another order of their options: "
                f"{len(foreign)} option(s) share few characters with their clauses, such as {foreign[0]}"
            )
        if foreign:
            log.warning("%d option(s) share few characters with their clauses: %s", len(foreign), foreign[0])
        return found


class _Form(BaseModel):
    clauses: Annotated[_Texts, Field(min_length=1)]


class AmrClauses:
    """The LLM words each option's AMR triples as clauses. One that it fails on stays whole.

    Args:
        triples: A parser's output, in the tuple layout of the CAMRP evaluations.
        sentences: The parser's input: rows of a sentence's number and its text, which is an option's.
    """

    def __init__(self, triples: Path, sentences: Path, llm: Asker, encoding: str = UTF8) -> None:
        self.llm, self.path = llm, triples
        graphs: dict[str, list[str]] = {}
        columns = ["sid", "nid1", "concept1", "rel", "nid2", "concept2"]
        for record in Account(triples).rows(read_records(triples, columns, encoding=encoding)):
            # Two nodes may be one concept, such as "person", so each keeps its number.
            one, other = (
                f"{record.text(f'nid{n}')}/{record.text(f'concept{n}', optional=True)}" for n in "12"
            )
            graphs.setdefault(plain(record.text("sid")), []).append(f"({one} {record.text('rel')} {other})")
        self._graphs: dict[str, list[str]] = {}
        columns = ["sid", "text"]
        for record in Account(sentences).rows(read_records(sentences, columns, columns, encoding=encoding)):
            record.get("text")  # so that a sentence without triples does not make its column count as unused
            if graph := graphs.get(plain(record.text("sid"))):
                self._graphs[letters(record.text("text"), digits=True)] = graph

    def split(self, questions: Sequence[Question]) -> list[Clauses]:
        asked = {}
        for question in questions:
            for letter, option in zip(ascii_uppercase, question.options, strict=False):
                if (graph := self._graphs.get(letters(option, digits=True))) is None:
                    raise UserError(f"{self.path}: has no triples for option {letter} of {question.place}")
                asked[option] = prompts.clauses(option, graph)
        forms = dict(zip(asked, self.llm.fill(list(asked.values()), _Form), strict=True))
        if rejected := [form for form in forms.values() if isinstance(form, Rejection)]:
            log.warning(
                "%d of %d options stay whole. The first: %s", len(rejected), len(forms), rejected[0].cause
            )
        worded = {
            text: [text] if isinstance(form, Rejection) else form.clauses for text, form in forms.items()
        }
        return [[worded[option] for option in question.options] for question in questions]
