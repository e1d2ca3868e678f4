"""The files of questions that the pages may open. A browser names a set, and never a path."""

import re
import shutil
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from closeread.questions import Question, write_questions
from closeread.reviews import QUESTIONS, REVIEWS, copy_reviews
from closeread.sources import read_questions
from rpgcm_cli.app.uploads import by_its_name
from runkit.errors import UserError
from runkit.files.cache import build_once, file_digest, fingerprint
from runkit.files.records import SUFFIXES
from runkit.files.text_files import UTF8


class QuestionSets:
    """`given` are the user's own files, in `encoding`. An upload gets a folder in `<run_dir>/sets`."""

    def __init__(self, given: Sequence[Path], run_dir: Path, encoding: str = UTF8) -> None:
        self._folder = run_dir / "sets"
        files = [path / QUESTIONS if path.is_dir() else path for path in given]
        self._given = {str(file): file for file in files}
        self._encodings = {str(path): encoding for path in given if not path.is_dir()}
        for name in self._given:
            self.open(name)

    def files(self) -> dict[str, Path]:
        found = sorted(self._folder.glob("[!.]*/questions.*"))
        uploaded = [file for file in found if file.suffix in SUFFIXES and file.stat().st_size]
        return self._given | {file.parent.name: file for file in uploaded}

    def open(self, name: str) -> tuple[Path, list[Question]]:
        if (file := self.files().get(name)) is None:
            raise UserError("Choose a set of questions from the list")
        return file, _read(
            file, self._encodings.get(name, UTF8), file.stat().st_mtime_ns if file.exists() else 0
        )

    def place_for(self, upload: Path, encoding: str, *settings: object) -> Path:
        """The same file, read in the same way, finds its folder again, and its reviews in it."""
        if encoding != UTF8:
            settings += (encoding,)
        digest = fingerprint(file_digest(upload), settings)[:8]
        stem = re.sub(r"[^\w-]+", "_", upload.stem)[:40]
        return next(self._folder.glob(f"[!.]*-{digest}"), self._folder / f"{stem}-{digest}")

    def add(self, upload: Path, encoding: str) -> str:
        """Keeps a file's questions, with the reviews that other sets have of them. Returns the name."""
        with by_its_name(upload):
            questions = read_questions(upload, encoding)

        def keep(folder: Path) -> None:
            shutil.copyfile(upload, folder / f"upload{upload.suffix.lower()}")
            write_questions(folder / QUESTIONS, questions)
            copy_reviews(
                [file.with_name(REVIEWS) for file in self.files().values()], folder / REVIEWS, questions
            )

        return build_once(self.place_for(upload, encoding), keep).name


@lru_cache(maxsize=8)
def _read(file: Path, encoding: str, written: int) -> list[Question]:
    return read_questions(file, encoding)
