"""Where a public set's files are, and which files of a user's folder hold questions."""

import logging
from pathlib import Path

from closeread.ledger import DROPPED
from runkit.errors import UserError
from runkit.git_assets import GitFolder
from runkit.records import data_files
from workbench.schemas.common import GitSource

log = logging.getLogger(__name__)


def locate_source(source: GitSource | None, path: Path | None, folder: str | None = None) -> Path:
    """With no `path`, the source is fetched. A `path` may be its clone, or may hold the set in `folder`."""
    if path is None:
        assert source is not None
        return GitFolder(source.git, source.commit, source.folder).fetch()
    inner = (path / name for name in (source and source.folder, folder) if name)
    return next(filter(Path.is_dir, inner), path)


def question_files(path: Path) -> list[Path]:
    """A builder's own records, which lie beside its questions, are left out."""
    if not path.is_dir():
        return [path]
    if not (files := [file for file in data_files(path) if file.name not in (DROPPED, "metrics.json")]):
        raise UserError(f"{path}: holds no CSV, TSV, JSON or JSON Lines file")
    if others := sorted(file.name for file in path.glob("[!.]*") if file not in files):
        log.info("%s: not read, since they are no question files: %s", path, ", ".join(others))
    return files
