import os

import pytest

from runkit.errors import UserError
from runkit.history import HistoryWriter, history_file, read_history


def write(run_dir, *entries):
    writer = HistoryWriter(run_dir)
    for step, metrics in entries:
        writer.write(metrics, step)


def test_a_resume_replaces_the_steps_after_its_checkpoint(tmp_path):
    write(tmp_path, (1, {"loss": 9}), (2, {"loss": 8}), (2, {"val": 5}), (3, {"loss": 7}), (5, {"loss": 6}))
    write(tmp_path, (2, {"val": 4}), (4, {"loss": 3}))
    assert read_history(tmp_path) == {1: {"loss": 9}, 2: {"loss": 8, "val": 4}, 4: {"loss": 3}}
    assert history_file(tmp_path).read_text() == "step,loss,val\n1,9.0,\n2,8.0,4.0\n4,3.0,\n"


def test_a_kill_anywhere_in_a_row_loses_that_row_alone(tmp_path):
    file = history_file(tmp_path)
    write(tmp_path, (1, {"loss": 9}), (20, {"loss": 8.125}))
    whole = file.read_bytes()
    for length in range(whole.index(b"20,"), whole.index(b"8.125") + 5):
        file.write_bytes(whole[:length])
        assert read_history(tmp_path) == {1: {"loss": 9}}
        write(tmp_path, (30, {"loss": 7}))
        assert read_history(tmp_path) == {1: {"loss": 9}, 30: {"loss": 7}}


def test_a_kill_while_a_column_is_added_loses_nothing_earlier(tmp_path, monkeypatch):
    writer = HistoryWriter(tmp_path)
    writer.write({"loss": 9}, 1)

    def die(descriptor):
        os.truncate(f"/proc/self/fd/{descriptor}", 3)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", die)
    with pytest.raises(KeyboardInterrupt):
        writer.write({"val": 5}, 2)
    assert read_history(tmp_path) == {1: {"loss": 9}}


def test_another_file_of_that_name_is_not_overwritten(tmp_path):
    history_file(tmp_path).write_text("dynasty,year\n唐,618\n", encoding="utf-8")
    with pytest.raises(UserError, match=r"history\.csv, line 1: not a run.s history .no column named step"):
        HistoryWriter(tmp_path)
