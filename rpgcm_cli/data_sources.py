"""Where a public set's files are, and which files of a user's folder hold questions."""

from pathlib import Path

from closeread.ledger import DROPPED
from rpgcm_cli.schemas.common import GitSource
from runkit.errors import UserError
from runkit.files.accounting import name_unused
from runkit.files.git_assets import GitFolder
from runkit.files.records import data_files
from runkit.files.splits import Part, named_part


def locate_source(source: GitSource | None, path: Path | None, folder: str | None = None) -> Path:
    """With no `path`, the source is fetched. A `path` may be its clone, or may hold the set in `folder`."""
    if path is None:
        assert source is not None
        return GitFolder(source.git, source.commit, source.folder).fetch()
    inner = (path / name for name in (source and source.folder, folder) if name)
    return next(filter(Path.is_dir, inner), path)


def question_files(path: Path, purpose: Part | None = None) -> list[Path]:
    """A builder's own records, which lie beside its questions, are left out.

    Args:
        purpose: To train on a folder is to leave out its test and validation files. To test on it is to take
            its test files alone, if it has any.
    """
    if not path.is_dir():
        return [path]
    files = [file for file in data_files(path) if file.name not in (DROPPED, "metrics.json")]
    if purpose == "train":
        files = [file for file in files if named_part(file, path) in ("train", None)]
    elif purpose == "test":
        files = [file for file in files if named_part(file, path) == "test"] or files
    if not files:
        raise UserError(f"{path}: holds no table or JSON file of questions to {purpose or 'build'} on")
    name_unused(path, files)
    return files
