"""Files that a killed process, or a full disk, leaves in a state from which the work can go on."""

import json
import os
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from runkit.files.atomic import replacing, write_whole


class DamagedWork(Exception):
    """A file of an unfinished corpus is not as it was left. The argument is its path."""


def save_arrays(path: Path, arrays: dict[str, Any]) -> None:
    with replacing(path) as partial, partial.open("wb") as file:
        np.savez(file, **arrays)


def load_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        with path.open("rb") as file, np.load(file) as saved:
            return dict(saved)
    except (BadZipFile, EOFError, ValueError) as error:
        raise DamagedWork(path) from error


class Journal:
    """A folder of files that one process at a time appends to. What it did not commit is written over."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / "journal.json"
        try:
            saved = json.loads(self._path.read_bytes())
        except FileNotFoundError:
            saved = {}
        except ValueError as error:
            raise DamagedWork(self._path) from error
        self.state: dict[str, Any] = saved.get("state", {})  # the writer's own record of how far it got
        self.sizes: dict[str, int] = saved.get("sizes", {})
        self._changed: set[Path] = set()

    def append(self, name: str, content: bytes) -> None:
        path = self.folder / name
        if name not in self.sizes:
            path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            if file.tell() > (size := self.sizes.get(name, 0)):
                file.truncate(size)
            elif file.tell() < size:
                raise DamagedWork(path)
            file.write(content)
        self.sizes[name] = size + len(content)
        self._changed.add(path)

    def commit(self) -> None:
        while self._changed:
            with self._changed.pop().open("ab") as file:
                os.fsync(file.fileno())
        self.folder.mkdir(parents=True, exist_ok=True)
        write_whole(self._path, json.dumps({"state": self.state, "sizes": self.sizes}).encode())
