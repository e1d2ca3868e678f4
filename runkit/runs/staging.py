"""How a run's new results take the place of its old ones: all together, and only once they are on the disk.

.staged/      is being written, and is thrown away if the run fails
.ready/       is whole. If a kill interrupts its move, the next start completes it
.replaced/    is what it replaced, until that has been sorted
previous/1/   keeps each replaced file that differed from its successor, other than weights
"""

import filecmp
import logging
import shutil
from itertools import count
from pathlib import Path

from runkit.files.atomic import flush, flush_tree

log = logging.getLogger(__name__)

METRICS = "metrics.json"
_STAGED, _READY, _REPLACED = ".staged", ".ready", ".replaced"


def staged(run_dir: Path) -> Path:
    """The folder to write new results in, under the names that they will have in `run_dir`."""
    (folder := run_dir / _STAGED).mkdir(exist_ok=True)
    return folder


def commit(run_dir: Path) -> None:
    flush_tree(staged(run_dir))
    staged(run_dir).rename(run_dir / _READY)
    flush(run_dir)
    _install(run_dir)


def settle(run_dir: Path) -> None:
    """Complete a commit that was interrupted, and drop what was never committed."""
    _install(run_dir)
    shutil.rmtree(run_dir / _STAGED, ignore_errors=True)


def _install(run_dir: Path) -> None:
    """Every step can be repeated."""
    ready, replaced = run_dir / _READY, run_dir / _REPLACED
    if _is_folder(ready):
        replaced.mkdir(exist_ok=True)
        for new in sorted(ready.iterdir(), key=lambda path: path.name == METRICS):  # it says "finished"
            if _is_there(old := run_dir / new.name):
                old.rename(replaced / new.name)
            new.rename(old)
        flush(run_dir)
        ready.rmdir()
    if _is_folder(replaced):
        _sort(replaced, run_dir)
    if _is_folder(replaced):
        kept = next(path for n in count(1) if not (path := run_dir / "previous" / str(n)).exists())
        kept.parent.mkdir(exist_ok=True)
        replaced.rename(kept)
        log.info("The earlier versions of the files that changed are in %s", kept)


def _sort(replaced: Path, current: Path) -> None:
    """Put back the user's own files, delete old weights and mere copies, and leave the rest."""
    for old in list(replaced.iterdir()):
        new = current / old.name
        if not _is_there(new):
            old.rename(new)
        elif _is_folder(old) and _is_folder(new):
            _sort(old, new)
        elif old.is_file() and (old.suffix == ".safetensors" or filecmp.cmp(old, new, shallow=False)):
            old.unlink()
    if not any(replaced.iterdir()):
        replaced.rmdir()


def _is_there(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def _is_folder(path: Path) -> bool:
    """What a link leads to is not the run's to change."""
    return path.is_dir() and not path.is_symlink()
