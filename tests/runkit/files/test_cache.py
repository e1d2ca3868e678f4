import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from runkit.errors import UserError
from runkit.files.assets import NpmPackage
from runkit.files.atomic import replace_folder
from runkit.files.cache import build_once


def fail_halfway(folder):
    (folder / "half").write_text("")
    raise RuntimeError


def test_a_folder_is_built_once_however_many_ask(tmp_path):
    builds = []

    def build(folder):
        builds.append(folder)
        time.sleep(0.1)
        (folder / "done").write_text("yes")

    with ThreadPoolExecutor(4) as pool:
        seen = list(pool.map(lambda _: (build_once(tmp_path / "x", build) / "done").read_text(), range(4)))
    assert seen == ["yes"] * 4 and len(builds) == 1


def test_a_failed_build_leaves_nothing_and_keeps_what_was_there(tmp_path):
    with pytest.raises(RuntimeError):
        build_once(tmp_path / "x", fail_halfway)
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]
    replace_folder(tmp_path / "x", lambda folder: (folder / "old").write_text(""))
    with pytest.raises(RuntimeError):
        replace_folder(tmp_path / "x", fail_halfway)
    assert [path.name for path in (tmp_path / "x").iterdir()] == ["old"]


def test_a_download_with_the_wrong_checksum_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("RPGCM_CACHE", str(tmp_path))
    with pytest.raises(UserError, match="not the pinned 0000"):
        NpmPackage("@fontsource/arimo", "5.3.0", "0" * 64).fetch()
    assert not [path for path in (tmp_path / "assets").iterdir() if path.is_dir()]
