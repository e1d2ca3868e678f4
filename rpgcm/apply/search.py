"""An index of books, in one SQLite file, that finds passages whatever variant or script they are written in.

Exact wording is looked for in whole passages. For like wording or meaning, SQLite's full-text index and the
stored vectors each propose pieces of passages, and VIRTUAL's retriever ranks those.
"""

import json
import sqlite3
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import groupby, islice, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from closeread.passages import cut
from rpgcm.books import Block
from rpgcm.books.characters import as_read, edges
from rpgcm.embedding import Embedder
from rpgcm.encoders import Encoder
from rpgcm.hanzi.variants import search_form
from rpgcm.tasks.marks import is_written
from runkit.distributed.machine import pick_accelerator
from runkit.errors import UserError, first_line
from runkit.files.writers import output_file

FORMAT_VERSION = 1
MAX_QUERY = 1000  # characters
_PIECE = 48  # characters
_CONTEXT = 16  # characters on each side of an exact match
_PROPOSED = 200  # pieces, by each of the two means
_EMBEDDED_AT_ONCE = 1024
_WORDING_SHARE = 0.5  # of the similarity, where the index has vectors

_SCHEMA = """
CREATE TABLE about (fields);
CREATE TABLE passages (id INTEGER PRIMARY KEY, letters, file, kind, text, places);
CREATE TABLE pieces (id INTEGER PRIMARY KEY, passage, start, text);
CREATE VIRTUAL TABLE pairs USING fts5(terms, content='', tokenize='ascii');
CREATE TABLE vectors (first_piece INTEGER PRIMARY KEY, halves);
"""


class Match(NamedTuple):
    file: str
    page: str | None
    line: int
    kind: str  # text, commentary or heading
    by: str  # exact, wording or meaning
    score: float  # 1 for an exact match, and otherwise a cosine
    before: str
    text: str  # as the book writes it
    after: str


def letters(text: str) -> str:
    """The form in which editions of a text are equal: no marks or spaces, and one form of each character."""
    return search_form("".join(filter(is_written, as_read(text))))


def build_index(
    path: Path,
    books: Iterable[tuple[str, Iterable[Block]]],
    encoder: str | None = None,
    accelerator: str = "auto",
) -> int:
    """From each book's name and blocks. With an `encoder`, it can search by meaning. Returns its passages."""
    if path.is_file() and path.stat().st_size:
        try:
            Index(path)
        except UserError as error:
            raise UserError(f"{path}: is no index, and would be written over: name another file") from error
    embedder = _embedder(encoder, accelerator) if encoder else None
    about: dict[str, object] = {"format_version": FORMAT_VERSION, "encoder": None}
    if embedder:
        name = Path(embedder.encoder.name)
        about["encoder"] = str(name.resolve()) if name.is_dir() else embedder.encoder.name
        about["signature"] = embedder.encoder.signature
    with _new_database(path) as database:
        database.executescript(f"PRAGMA journal_mode = OFF; {_SCHEMA}")
        database.execute("INSERT INTO about VALUES (?)", [json.dumps(about)])
        pieces = (
            piece for name, blocks in books for block in blocks for piece in _store(database, name, block)
        )
        while batch := list(islice(pieces, _EMBEDDED_AT_ONCE)):
            if embedder:
                vectors = embedder.embed([search_form(as_read(text)) for _, text in batch])
                database.execute(
                    "INSERT INTO vectors VALUES (?, ?)", [batch[0][0], vectors.astype("<f2").data]
                )
        database.commit()
        return database.execute("SELECT count(*) FROM passages").fetchone()[0]


@contextmanager
def _new_database(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with output_file(path) as partial, closing(sqlite3.connect(partial)) as database:
            yield database
    except sqlite3.OperationalError as error:  # such as a full disk
        raise UserError(f"{path}: could not be written ({first_line(error)})") from error


def _store(database: sqlite3.Connection, file: str, block: Block) -> Iterator[tuple[int | None, str]]:
    """Yields the number and text of each piece."""
    for passage in block.passages:
        places, start = [], 0  # where in the passage each line, or page, begins
        for place, run in groupby(map(block.place, passage.offsets)):
            places.append([start, *place])
            start += len(list(run))
        row = [letters(passage.text), file, passage.kind, passage.text, json.dumps(places)]
        number = database.execute("INSERT INTO passages VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid
        at, start = edges(passage.text), 0
        for part in cut(as_read(passage.text), _PIECE):
            text = passage.text[at[start] : at[start + len(part)]]
            if pairs := _pairs(letters(text)):
                values = [number, at[start], text]
                piece = database.execute("INSERT INTO pieces VALUES (NULL, ?, ?, ?)", values).lastrowid
                database.execute("INSERT INTO pairs (rowid, terms) VALUES (?, ?)", [piece, " ".join(pairs)])
                yield piece, text
            start += len(part)


def _pairs(folded: str) -> list[str]:
    """Classical Chinese has no spaces, so each two neighbouring characters are a term."""
    kept = "".join(character for character in folded if character.isalnum() or not character.isascii())
    return [kept[index : index + 2] for index in range(len(kept) - 1)]


def _embedder(name: str, accelerator: str) -> Embedder:
    return Embedder(Encoder(name, "encoder"), pick_accelerator(accelerator), "mean")


class Index:
    """The books themselves are not needed. `encoder` says where the index's encoder is, if it has moved."""

    def __init__(self, path: Path, accelerator: str = "auto", encoder: str | None = None) -> None:
        self.path, self.accelerator, self.encoder = path, accelerator, encoder
        with self._open() as database:
            self.about = json.loads(database.execute("SELECT fields FROM about").fetchone()[0])
        if (version := self.about["format_version"]) > FORMAT_VERSION:
            raise UserError(f"{path}: format version {version} needs a newer release of rpgcm")
        self._embedder: Embedder | None = None

    def exact(self, query: str) -> Iterator[Match]:
        """Every place that has the query's characters, in the books' order."""
        sought = _sought(query)
        with self._open() as database:
            for number, folded, text in database.execute(
                "SELECT id, letters, text FROM passages WHERE instr(letters, ?)", [sought]
            ):
                starts = edges(text)
                written = [index for index, character in enumerate(as_read(text)) if is_written(character)]
                at = -1
                while (at := folded.find(sought, at + 1)) >= 0:
                    start, stop = written[at], written[at + len(sought) - 1] + 1
                    cuts = (max(start - _CONTEXT, 0), start, stop, min(stop + _CONTEXT, len(starts) - 1))
                    parts = [text[starts[begin] : starts[end]] for begin, end in pairwise(cuts)]
                    yield Match(*_place(database, number, starts[start]), "exact", 1.0, *parts)

    def similar(self, query: str, count: int, by: str = "auto") -> list[Match]:
        """The nearest pieces that are not exact matches. `by` is wording, meaning, or auto for all it can."""
        from closeread.virtual.retrieval import Retriever  # which needs the `virtual` extra

        sought, folded = _sought(query), search_form(as_read(query))
        by_meaning = by == "meaning" or (by == "auto" and self.about["encoder"] is not None)
        vector = self._embed(folded) if by_meaning else None
        with self._open() as database:
            numbers = set(_by_wording(database, sought, max(count, _PROPOSED)))
            if vector is not None:
                numbers |= set(_by_meaning(database, vector, max(count, _PROPOSED)))
            select = "SELECT id, passage, start, text FROM pieces WHERE id = ?"
            pieces = [database.execute(select, [number]).fetchone() for number in sorted(numbers)]
            pieces = [piece for piece in pieces if sought not in letters(piece[3])]
            parts = [search_form(as_read(text)) for *_, text in pieces]
            retriever = Retriever(None, 1)
            if vector is not None:
                known = {
                    part: _vector(database, p[0], len(vector)) for part, p in zip(parts, pieces, strict=True)
                }
                known[folded] = vector
                retriever = Retriever(lambda texts: np.stack([known[text] for text in texts]), _WORDING_SHARE)
            matches = []
            for position, distance in retriever.search(parts, [folded], count)[0]:
                _, passage, start, text = pieces[position]
                how, cosine = "meaning" if by_meaning else "wording", round(1 - distance**2 / 2, 4)
                matches.append(Match(*_place(database, passage, start), how, cosine, "", text, ""))
            return matches

    def _embed(self, text: str) -> NDArray[np.float32]:
        if self.about["encoder"] is None:
            raise UserError(f"{self.path}: has no vectors: index the books again with --encoder <a model>")
        name = self.encoder or self.about["encoder"]
        if Path(name).is_absolute() and not Path(name).exists():
            raise UserError(f"{self.path}: its encoder is not at {name}: name its folder with --encoder")
        self._embedder = self._embedder or _embedder(name, self.accelerator)
        if self._embedder.encoder.signature != self.about["signature"]:
            raise UserError(f"{self.path}: {name} has changed since it was made: index the books again")
        return self._embedder.embed([text])[0]

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(f"{self.path.resolve().as_uri()}?mode=ro", uri=True)) as database:
                yield database
        except sqlite3.Error as error:
            raise UserError(
                f"{self.path}: not an index ({first_line(error)}): make one with `rpgcm-search index`"
            ) from error


def _sought(query: str) -> str:
    if not 0 < len(sought := letters(query)) <= MAX_QUERY:
        raise UserError(
            f"a query needs 1 to {MAX_QUERY:,} characters besides its marks, and has {len(sought):,}"
        )
    return sought


def _place(database: sqlite3.Connection, passage: int, offset: int) -> tuple[str, str | None, int, str]:
    file, kind, stored = database.execute(
        "SELECT file, kind, places FROM passages WHERE id = ?", [passage]
    ).fetchone()
    places = json.loads(stored)
    _, page, line = places[bisect_right(places, offset, key=lambda place: place[0]) - 1]
    return file, page, line, kind


def _by_wording(database: sqlite3.Connection, sought: str, count: int) -> list[int]:
    if not (terms := " OR ".join(f'"{pair}"' for pair in dict.fromkeys(_pairs(sought)))):
        return []
    found = database.execute(
        "SELECT rowid FROM pairs WHERE pairs MATCH ? ORDER BY rank LIMIT ?", [terms, count]
    )
    return [number for (number,) in found]


def _by_meaning(database: sqlite3.Connection, vector: NDArray[np.float32], count: int) -> Sequence[int]:
    """Pieces are numbered from 1, in the order of their vectors."""
    cosines = [np.empty(0, np.float32)]
    for (halves,) in database.execute("SELECT halves FROM vectors ORDER BY first_piece"):
        cosines.append(np.frombuffer(halves, "<f2").reshape(-1, len(vector)).astype(np.float32) @ vector)
    return (np.argsort(-np.concatenate(cosines), kind="stable")[:count] + 1).tolist()


def _vector(database: sqlite3.Connection, piece: int, width: int) -> NDArray[np.float32]:
    first = database.execute(
        "SELECT max(first_piece) FROM vectors WHERE first_piece <= ?", [piece]
    ).fetchone()[0]
    with database.blobopen("vectors", "halves", first, readonly=True) as blob:
        blob.seek(2 * width * (piece - first))
        return np.frombuffer(blob.read(2 * width), "<f2").astype(np.float32)
