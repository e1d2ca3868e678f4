"""Run folders, caches and data sources that someone else made. Each payload would only create `marker`."""

import json
import pickle
import subprocess
import tarfile
import zlib

import numpy as np
import pooch
import pytest
from payloads import Touch
from toy import Line, train

from rpgcm.embedding import Embedder
from rpgcm.encoders import Encoder
from rpgcm.pretrain.corpus.journal import DamagedWork, load_arrays
from runkit.errors import UserError
from runkit.files import assets
from runkit.files.atomic import write_whole
from runkit.files.git_assets import GitFolder
from runkit.runs.run_folder import check_settings


@pytest.fixture
def marker(tmp_path, monkeypatch):
    monkeypatch.setenv("RPGCM_CACHE", str(tmp_path / "cache"))
    yield tmp_path / "marker"
    assert not (tmp_path / "marker").exists()


def test_a_checkpoint_is_never_unpickled(tmp_path, marker):
    (folder := tmp_path / "checkpoints" / "step-00000002").mkdir(parents=True)
    (folder / "rank-00000.safetensors").write_bytes(payload := pickle.dumps(Touch(marker)))
    manifest = {"format_version": 1, "crc32": {"rank-00000.safetensors": zlib.crc32(payload)}}
    (folder / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(UserError, match="not a checkpoint's"):
        train(Line(), tmp_path)


def test_a_stored_config_is_data(tmp_path, marker):
    (tmp_path / "config.yaml").write_text(f"seed: !!python/object/apply:builtins.open ['{marker}', w]")
    with pytest.raises(UserError, match="not a run's config"):
        check_settings(tmp_path, {"seed": 0}, ["seed"])
    (tmp_path / "config.yaml").write_text("seed: ${oc.env:HOME}")
    with pytest.raises(UserError, match=r"seed was \$\{oc\.env:HOME\}"):
        check_settings(tmp_path, {"seed": 0}, ["seed"])


@pytest.mark.parametrize("link", ["history.csv", "history.partial"])
def test_a_link_in_a_run_folder_is_not_written_through(tmp_path, marker, link):
    (tmp_path / link).symlink_to(marker)
    write_whole(tmp_path / "history.csv", "step")
    assert (tmp_path / "history.csv").read_text() == "step"


def test_cached_arrays_are_never_unpickled(small_bert, tmp_path, marker):
    embedder = Embedder(Encoder(small_bert), "cpu", "cls")
    embedder.cached(["学"])
    np.save(next(tmp_path.rglob("vectors.npy")), payload := np.array([Touch(marker)]))
    with pytest.raises((UserError, ValueError)):
        embedder.cached(["学"])
    np.savez(tmp_path / "work.npz", train=payload)
    with pytest.raises(DamagedWork):
        load_arrays(tmp_path / "work.npz")


@pytest.mark.parametrize(
    ("url", "commit"),
    [
        ("--upload-pack=touch {marker}", "main"),
        ("ext::touch {marker}", "main"),
        ("{repository}", "--upload-pack=touch {marker}"),
    ],
)
def test_a_git_source_cannot_name_a_command(tmp_path, marker, url, commit):
    subprocess.run(["git", "init", "--quiet", repository := tmp_path / "repository"], check=True)
    url, commit = (part.format(marker=marker, repository=repository) for part in (url, commit))
    with pytest.raises(UserError, match="could not be fetched"):
        GitFolder(url, commit, "data").fetch()


@pytest.mark.skipif(not hasattr(tarfile, "data_filter"), reason="only the checksum guards before 3.11.4")
@pytest.mark.parametrize("linked", [False, True])
def test_an_archive_stays_in_its_folder(tmp_path, marker, monkeypatch, linked):
    with tarfile.open(archive := tmp_path / "made.tgz", "w:gz") as tar:
        link = tarfile.TarInfo("package/link")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(link if linked else tarfile.TarInfo("package/../../../../marker"))
        tar.addfile(tarfile.TarInfo("package/link/marker"))
    (npm := tmp_path / "npm").write_text(f"#!/bin/sh\ncp '{archive}' .\n")
    npm.chmod(0o755)
    monkeypatch.setattr(assets.shutil, "which", lambda *_, **__: str(npm))
    with pytest.raises(tarfile.FilterError):
        assets.NpmPackage("made", "1", pooch.file_hash(str(archive))).fetch()
