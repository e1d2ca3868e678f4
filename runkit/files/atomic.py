"""Files and folders that appear whole or not at all, whether a process is killed or its machine crashes."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Gives a path to write, which becomes `file` if the block succeeds.

    Readers find the old file or the new one, even if several machines write it at once.
    """
    partial = file.with_name(f".{uuid4().hex}.partial")
    try:
        yield partial
        flush(partial)  # or a crash could leave an empty file under the real name
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(file: Path, content: str | bytes) -> None:
    with replacing(file) as partial:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)


def replace_folder(folder: Path, build: Callable[[Path], object]) -> None:
    """Build beside `folder` and swap the result in. A failed build leaves `folder` as it was.

    All that `folder` held is deleted, so this is not for one in which a user may keep files.
    """
    scratch = folder.with_name(f".{folder.name}.partial")
    previous = folder.with_name(f".{folder.name}.previous")
    shutil.rmtree(scratch, ignore_errors=True)  # left by a killed process
    scratch.mkdir(parents=True)
    try:
        build(scratch)
        flush_tree(scratch)
        if folder.exists():
            shutil.rmtree(previous, ignore_errors=True)
            folder.rename(previous)
        scratch.rename(folder)
        flush(folder.parent)
        shutil.rmtree(previous, ignore_errors=True)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def flush(*paths: Path) -> None:
    """Wait until each file's content, or each folder's list of names, is on the disk."""
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def flush_tree(folder: Path) -> None:
    """Its files also get the rights that the umask gave the folder: safetensors writes for its user alone."""
    paths = [path for path in folder.rglob("*") if not path.is_symlink()]
    for path in filter(Path.is_file, paths):
        path.chmod(path.stat().st_mode | folder.stat().st_mode & 0o066)
    flush(*paths, folder)
