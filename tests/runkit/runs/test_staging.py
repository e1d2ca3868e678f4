import os
from itertools import count
from pathlib import Path

import pytest

from runkit.runs import staging

OLD = {"metrics.json": "1", "model/model.safetensors": "old", "model/config.json": "{}"}
OLD |= {"model/README.md": "with my licence", "model/notes/a.txt": "mine", "mine.txt": "mine"}
NEW = {
    "metrics.json": "2",
    "model/model.safetensors": "new",
    "model/config.json": "{}",
    "model/README.md": "",
}
AFTER = OLD | NEW | {"previous/1/metrics.json": "1", "previous/1/model/README.md": "with my licence"}


def fill(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def contents(folder):
    return {str(file.relative_to(folder)): file.read_text() for file in folder.rglob("*") if file.is_file()}


def test_a_kill_at_any_moment_leaves_all_the_old_results_or_all_the_new_and_the_users_files(tmp_path):
    def commit(run_dir, last):
        changes = count()

        def dying(change):
            def call(*arguments, **settings):
                if next(changes) == last:
                    raise KeyboardInterrupt
                return change(*arguments, **settings)

            return call

        with pytest.MonkeyPatch.context() as patch:
            for name in ("rename", "unlink", "rmdir", "mkdir"):
                patch.setattr(Path, name, dying(getattr(Path, name)))
            try:
                staging.commit(run_dir)
            except KeyboardInterrupt:
                return False
        return True

    found = []
    for last in count():
        fill(staging.staged(run_dir := fill(tmp_path / str(last), OLD)), NEW)
        survived = commit(run_dir, last)
        staging.settle(run_dir)
        found.append(contents(run_dir))
        if survived:
            break
    assert len(found) > 10 and (found[0], found[-1]) == (OLD, AFTER)
    assert all(files in (OLD, AFTER) for files in found)


def test_every_new_file_is_on_the_disk_before_an_old_one_moves(tmp_path, monkeypatch):
    fill(staging.staged(fill(tmp_path, OLD)), NEW)
    flushed = set()

    def fsync(descriptor):
        if all((tmp_path / name).exists() and (tmp_path / name).read_text() == OLD[name] for name in OLD):
            flushed.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", fsync)
    staging.commit(tmp_path)
    assert {(tmp_path / name).stat().st_ino for name in (*NEW, "model", ".")} <= flushed


def test_what_a_link_leads_to_is_left_alone(tmp_path):
    fill(tmp_path / "elsewhere", OLD)
    (run_dir := tmp_path / "run").mkdir()
    (run_dir / "model").symlink_to(tmp_path / "elsewhere/model")
    fill(staging.staged(run_dir), NEW)
    staging.commit(run_dir)
    assert contents(tmp_path / "elsewhere") == OLD
    assert (run_dir / "model/model.safetensors").read_text() == "new"
