"""Checkpoints on disk: whole or absent, checked before use, and holding no code.

checkpoints/step-00000500/manifest.json            the format's version, and each file's CRC-32
checkpoints/step-00000500/rank-00000.safetensors   a rank's shards; its header says where each belongs
checkpoints/heldout.json                           each validation's metrics, by step
"""

import json
import logging
import re
import shutil
import zlib
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from runkit.distributed import world
from runkit.distributed.shards import Shard
from runkit.errors import SharedError, UserError, writing
from runkit.files.atomic import flush
from runkit.runs.run_folder import saved_checkpoints
from runkit.train.watch import SCORES

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
_INTACT = "the checkpoints saved so far are intact"
_OWN_FILE = re.compile(r"manifest\.json|rank-\d+\.safetensors|\.nfs\w+")  # NFS renames files that are open


@dataclass(frozen=True)
class Checkpoint:
    folder: Path

    @property
    def step(self) -> int:
        return int(self.folder.name.removeprefix("step-"))

    @property
    def progress(self) -> dict[str, Any]:
        """All that is not a tensor, such as "step"."""
        try:
            with safe_open(path := self.folder / _file_name(0), "pt") as file:
                return json.loads(file.metadata()["progress"])
        except (SafetensorError, KeyError, TypeError) as error:
            raise UserError(f"{path}: not a checkpoint's file, though its manifest lists it") from error

    @torch.no_grad()
    def fill(self, shards: Mapping[str, Shard], prefix: str = "") -> None:
        """Copy into each shard its part of the tensor that was saved as `prefix` + its name."""
        wanted = {prefix + name: shard for name, shard in shards.items()}
        filled: Counter[str] = Counter()
        for path in sorted(self.folder.glob("rank-*.safetensors")):
            with safe_open(path, "pt") as file:
                for name, (start, shape) in json.loads(file.metadata()["shards"]).items():
                    if (shard := wanted.get(name)) is None or shard.shape != tuple(shape):
                        continue
                    saved = file.get_slice(name)
                    begin = max(start, shard.start)
                    end = min(start + saved.get_shape()[0], shard.start + len(shard.values))
                    if begin < end:
                        shard.values[begin - shard.start : end - shard.start] = saved[
                            begin - start : end - start
                        ]
                        filled[name] += end - begin
        for name, shard in wanted.items():
            if filled[name] != len(shard.values):
                raise UserError(
                    f"{self.folder}: has no {name} of shape {shard.shape}, so it is another model's"
                )


def save_checkpoint(run_dir: Path, shards: Mapping[str, Shard], progress: Mapping[str, Any]) -> Checkpoint:
    """Every rank calls this. On return the checkpoint is safely on disk."""
    folder = _folder(run_dir, progress["step"])
    # A name never used before, since on NFS another node may remember what an old one led to.
    partial, leader = folder.with_name(f".partial-{world.gather(uuid4().hex)[0]}"), world.rank() == 0
    try:
        with world.together(), writing(folder, _INTACT):
            for stale in folder.parent.glob(".partial-*") if leader else ():  # left by a killed run
                if stale != partial:
                    shutil.rmtree(stale, ignore_errors=True)
            partial.mkdir(parents=True, exist_ok=True)
            checksum = _write_shards(partial / _file_name(world.rank()), shards, progress)
        files = {_file_name(rank): crc for rank, crc in enumerate(world.gather(checksum))}
        with world.together(), writing(folder, _INTACT):
            if leader:
                _publish(partial, files, folder)
    except SharedError:
        if leader:
            shutil.rmtree(partial, ignore_errors=True)
        raise
    return Checkpoint(folder)


def newest_checkpoint(run_dir: Path) -> Checkpoint | None:
    """The newest that is intact. Every rank calls this, and checks a share of its files."""
    damaged: dict[Path, str] = {}
    for folder in reversed(world.gather(saved_checkpoints(run_dir))[0]):
        if damage := _check(folder):
            damaged[folder] = damage
            continue
        for broken, cause in damaged.items():
            log.warning("WARNING: %s is damaged (%s). Falling back to %s", broken, cause, folder.name)
            if world.rank() == 0:
                set_aside(broken, "damaged")
        return Checkpoint(folder)
    if damaged:
        details = "; ".join(f"{folder.name}: {cause}" for folder, cause in damaged.items())
        raise SharedError(
            f"{run_dir / 'checkpoints'}: every checkpoint is damaged ({details}). "
            "Restore one, or delete them to start again."
        )
    return None


def open_checkpoint(run_dir: Path, step: int) -> Checkpoint:
    """Every rank calls this, and checks a share of its files."""
    if damage := _check(folder := _folder(run_dir, step)):
        raise SharedError(f"{folder}: is damaged ({damage}): export another step")
    return Checkpoint(folder)


def prune(run_dir: Path, kept: Collection[int]) -> None:
    """Delete the checkpoints of all other steps. For one rank."""
    for folder in saved_checkpoints(run_dir):
        if Checkpoint(folder).step not in kept:
            _delete(folder)


def delete_checkpoints(run_dir: Path) -> None:
    """With their folder, unless it holds anything else."""
    prune(run_dir, ())
    if (folder := run_dir / "checkpoints").is_dir() and all(path.name == SCORES for path in folder.iterdir()):
        shutil.rmtree(folder, ignore_errors=True)


def set_aside(folder: Path, reason: str) -> None:
    """Rename a checkpoint so that no run resumes from it."""
    aside = folder.with_name(f"{reason}-{folder.name}")
    folder.rename(f"{aside}-{uuid4().hex[:6]}" if aside.exists() else aside)


def _delete(folder: Path) -> None:
    """Unless the user has put a file in it."""
    if folder.is_symlink() or not all(_OWN_FILE.fullmatch(path.name) for path in folder.iterdir()):
        return
    # Renamed first, so that a kill leaves no half of one.
    shutil.rmtree(folder.rename(folder.with_name(f".partial-{uuid4().hex}")), ignore_errors=True)


def _folder(run_dir: Path, step: int) -> Path:
    return run_dir / "checkpoints" / f"step-{step:08d}"


def _check(folder: Path) -> str | None:
    """The first damage that any rank finds."""
    with world.together():
        damage = _find_damage(folder)
    return next(filter(None, world.gather(damage)), None)


def _write_shards(path: Path, shards: Mapping[str, Shard], progress: Mapping[str, Any]) -> int:
    shares = {name: shard.share(world.rank(), world.size()) for name, shard in shards.items()}
    shares = {name: shard for name, shard in shares.items() if len(shard.values)}
    places = {name: (shard.start, shard.shape) for name, shard in shares.items()}
    header = {"shards": json.dumps(places), "progress": json.dumps(progress)}
    save_file({name: shard.values.cpu() for name, shard in shares.items()}, path, header)
    path.chmod(path.parent.stat().st_mode & 0o666)  # safetensors would keep it from the user's colleagues
    flush(path)
    return _checksum(path)


def _publish(partial: Path, files: Mapping[str, int], folder: Path) -> None:
    if unseen := [name for name in files if not (partial / name).exists()]:
        raise UserError(f"{folder}: rank 0 cannot see {unseen[0]}: all nodes must share run_dir")
    manifest = partial / "manifest.json"
    manifest.write_text(json.dumps({"format_version": FORMAT_VERSION, "crc32": files}, indent=2))
    flush(manifest, partial)
    partial.rename(folder)
    flush(folder.parent)


def _find_damage(folder: Path) -> str | None:
    path = folder / "manifest.json"
    try:
        manifest = json.loads(path.read_bytes())
        if (version := manifest["format_version"]) > FORMAT_VERSION:
            raise UserError(f"{folder}: format version {version} needs a newer release of rpgcm")
        for name, checksum in list(manifest["crc32"].items())[world.rank() :: world.size()]:
            if _checksum(path := folder / name) != checksum:
                return f"{name} does not match its checksum"
    except FileNotFoundError:
        return f"{path.name} is missing"
    except OSError as error:  # may pass, so it does not condemn the checkpoint
        raise UserError(f"{path}: {error.strerror}: try again, or move its checkpoint away") from error
    except (ValueError, KeyError, TypeError):
        return f"{path.name} is not a checkpoint's manifest"
    return None


def _file_name(rank: int) -> str:
    return f"rank-{rank:05d}.safetensors"


def _checksum(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(2**22):
            crc = zlib.crc32(block, crc)
    return crc
