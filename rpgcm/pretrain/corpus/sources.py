"""Where each source's texts are, and what identifies them."""

import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from rpgcm.pretrain.corpus.readers import FORMATS, file_format, read_file, read_hub
from rpgcm.pretrain.corpus.segmenters import ltp_folder
from rpgcm.pretrain.corpus.spec import CorpusSpec, GitAsset, Source
from runkit.assets import NpmPackage
from runkit.errors import UserError
from runkit.git_assets import GitFolder

log = logging.getLogger(__name__)


def fetch_sources(spec: CorpusSpec) -> None:
    """Download the pinned assets and the LTP model. Hub data sets are streamed while preparing instead."""
    for source in spec.active_sources.values():
        if source.hub:
            log.info("%s is streamed: `python prepare.py job=corpus` needs a network for it", source.hub.name)
        else:
            _root(spec, source)
    if spec.segmenter == "ltp":
        ltp_folder(spec.ltp_model)


def identify(spec: CorpusSpec, source: Source) -> object:
    """All that decides a source's texts, found without the network."""
    settings = source.model_dump(exclude={"path", "asset"})
    if source.hub:
        return settings, folder_state(source.hub.name)
    if source.asset and not (asset := spec.assets[source.asset]).path:
        return settings, asset.model_dump()
    root = _root(spec, source)
    return settings, _state(root, source.include)


def folder_state(name: str) -> object:
    """The files of a model or data set, if `name` is a local folder and not a hub id."""
    folder = Path(name).expanduser()
    return _state(folder, ("*",)) if folder.is_dir() else None


def open_source(spec: CorpusSpec, source: Source, unsupported: Counter[str]) -> Iterator[Iterable[str]]:
    """A source's texts, read lazily. Files of other formats are counted, by suffix, in `unsupported`."""
    fields = source.text_field or spec.text_field
    if source.hub:
        return read_hub(source.hub, fields)
    root = _root(spec, source)
    found = _list_files(root, source.include)
    files = [path for path in found.values() if file_format(path)]
    if not files:
        matching = "" if source.include == ("*",) else f" matching {' '.join(source.include[:5])}"
        raise UserError(f"{root}: found no file{matching} that is {FORMATS}")
    if others := [path for path in found.values() if not file_format(path)]:
        unsupported.update(path.suffix.lower() or "no suffix" for path in others)
        log.warning("Left out %d file(s), such as %s: not %s", len(others), others[0], FORMATS)
    if unmatched := [glob for glob in source.include if not any(fnmatchcase(name, glob) for name in found)]:
        log.warning("%s: %d pattern(s) match no file, such as %s", root, len(unmatched), unmatched[0])
    return (text for path in files for text in read_file(path, fields, source.records))


def _root(spec: CorpusSpec, source: Source) -> Path:
    asset = spec.assets.get(source.asset or "")
    if path := source.path or (asset and asset.path):
        if not path.exists():
            raise UserError(f"{path}: no such file or folder")
        return path
    assert asset is not None
    if isinstance(asset, GitAsset):
        return GitFolder(asset.git, asset.commit, asset.folder).fetch()
    users = [other for other in spec.active_sources.values() if other.asset == source.asset]
    members = sorted({f"{asset.folder}/{glob}" for user in users for glob in user.include})
    return NpmPackage(asset.npm, asset.version, asset.sha256, tuple(members)).fetch() / asset.folder


def _list_files(root: Path, include: tuple[str, ...]) -> dict[str, Path]:
    """The visible files that match a pattern, by relative name, in sorted order."""
    if root.is_file():
        return {root.name: root}

    def refuse(error: OSError) -> None:
        raise UserError(f"{error.filename}: cannot be read ({error.strerror})") from error

    files, visited = {}, set()
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:  # a link back to a folder already read
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for path in (Path(folder, name) for name in names if not name.startswith(".")):
            relative = path.relative_to(root).as_posix()
            if any(fnmatchcase(relative, glob) for glob in include):
                files[relative] = path
    return dict(sorted(files.items()))


def _state(root: Path, include: tuple[str, ...]) -> object:
    try:
        stats = {name: path.stat() for name, path in _list_files(root, include).items()}
    except OSError as error:
        raise UserError(f"{error.filename}: cannot be read ({error.strerror})") from error
    return root.resolve(), [(name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()]
