import signal
from functools import partial

import pytest
import two_ranks

from runkit.distributed.launch import launch
from runkit.distributed.layout import Layout
from runkit.errors import UserError

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("launch")


@pytest.fixture(scope="module")
def found(root):
    return launch(partial(two_ranks.go_wrong_on_rank_1, root), two_ranks.DDP)


def test_ranks_share_the_first_ranks_folder_and_only_that_rank_logs(found, root):
    assert found["shared"] == [("clock-0", 1), ("clock-0", 0)] and not (root / "clock-1").exists()


def test_three_validation_batches_count_once_each_on_two_ranks(found):
    assert (found["metrics"]["val/mean"], found["metrics"]["val/n"]) == (4.0, 5)


def test_a_signal_to_one_rank_stops_both_and_the_resume_repeats_nothing(found):
    code = 128 + signal.SIGTERM
    assert found["signalled"] == [(code, [6, 8, 10, 12, 14]), (code, [7, 9, 11, 13, 15])]
    assert found["same"]


def test_one_ranks_clock_makes_all_save(found):
    assert found["timed"] == 3


def test_one_ranks_damaged_file_makes_all_fall_back(found):
    assert found["fell_back"] == [[8, 10], [9, 11]]


def test_one_ranks_failed_write_is_the_error_of_all_and_loses_nothing(found, root):
    assert "step-00000004: could not be written" in found["unwritten"]
    kept = sorted(path.name for path in (root / "timed" / "checkpoints").iterdir())
    assert kept == ["damaged-step-00000003", "step-00000001", "step-00000002", "step-00000003"]


def test_a_finished_zero_run_leaves_its_memory_to_the_next(tmp_path):
    assert launch(partial(two_ranks.optimizers_left_by_zero, tmp_path), Layout("zero2")) == 0


def test_a_killed_rank_ends_the_others():
    with pytest.raises(UserError, match="rank 1 was killed"):
        launch(two_ranks.kill_rank_1, two_ranks.DDP)


def test_ctrl_c_before_training_ends_the_launcher():
    with pytest.raises(SystemExit) as stopped:
        launch(two_ranks.interrupt, Layout("ddp"))
    assert stopped.value.code == 128 + signal.SIGINT
