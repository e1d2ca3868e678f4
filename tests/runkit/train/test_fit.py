import multiprocessing
import re
import signal
from types import SimpleNamespace

import pytest
import torch
from toy import Killed, Line, train

from runkit.errors import UserError
from runkit.runs.run_folder import saved_steps
from runkit.train.module import Optimization


@pytest.mark.parametrize("fail_at", [4, 7, 8, 9, 15])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, fail_at):
    unbroken, resumed = Line(), Line()
    train(unbroken, tmp_path / "a")
    with pytest.raises(Killed):
        train(Line(fail_at), tmp_path / "b")
    metrics = train(resumed, tmp_path / "b").metrics
    assert resumed.seen == list(range(fail_at // 4 * 4, 16))
    assert torch.equal(resumed.weight, unbroken.weight)
    assert metrics["step"] == 8
    assert sorted(set(resumed.validated)) == ([8] if fail_at == 15 else [4, 8])


def test_validation_is_a_mean_over_examples_at_the_start_the_end_and_between(tmp_path):
    module = Line()
    metrics = train(module, tmp_path, max_steps=5).metrics
    assert (metrics["val/mean"], metrics["val/n"]) == (4.0, 5)
    assert module.validated == [0, 0, 0, 4, 4, 4, 5, 5, 5]


def test_a_finished_run_trains_no_further_and_can_be_extended(tmp_path):
    first, again, longer = Line(), Line(), Line()
    train(first, tmp_path, validation=[], max_steps=5)
    train(again, tmp_path, validation=[], max_steps=5)
    assert again.seen == [] and torch.equal(again.weight, first.weight)
    train(longer, tmp_path, validation=[])
    assert longer.seen == list(range(10, 16))


def test_asking_a_finished_run_for_no_steps_still_loads_and_validates_its_weights(tmp_path):
    trained, loaded = Line(), Line()
    train(trained, tmp_path, validation=[])
    metrics = train(loaded, tmp_path, max_steps=0).metrics
    assert (metrics["step"], metrics["val/n"]) == (8, 5) and torch.equal(loaded.weight, trained.weight)


def test_a_resumed_run_takes_the_new_rate_and_the_new_split_of_its_steps(tmp_path):
    before, after = Line(), Line(lr=1e-6)
    train(before, tmp_path, max_steps=3)
    train(after, tmp_path, max_steps=6, accumulation=4)
    assert after.seen == list(range(12, 24))
    assert 0 < (after.weight - before.weight).abs().max() < 1e-5


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGINT])
@pytest.mark.parametrize("at", [0, 6, 7, 15])
def test_a_signal_saves_the_last_whole_step_and_exits_with_its_number(tmp_path, at, number):
    unbroken, resumed, handler = Line(), Line(), signal.getsignal(number)
    train(unbroken, tmp_path / "a")
    with pytest.raises(SystemExit) as stopped:
        train(Line(signal_at=at, number=number), tmp_path / "b", checkpoint_every=100)
    assert stopped.value.code == 128 + number and signal.getsignal(number) == handler
    train(resumed, tmp_path / "b")
    assert resumed.seen == list(range((at + 1) // 2 * 2, 16)) and torch.equal(resumed.weight, unbroken.weight)


def test_a_signal_during_validation_saves_and_leaves_no_loader_to_wait_for(tmp_path):
    class Signalled(Line):
        def validation_step(self, values, _):
            if self.global_step:
                signal.raise_signal(signal.SIGUSR1)

    others = multiprocessing.active_children()
    with pytest.raises(SystemExit) as stopped:
        train(Signalled(), tmp_path, checkpoint_every=100, loader_workers=1)
    assert stopped.value.code == 128 + signal.SIGUSR1 and saved_steps(tmp_path) == [4]
    assert multiprocessing.active_children() == others


def test_a_validation_that_is_not_finite_is_no_success(tmp_path):
    with pytest.raises(UserError, match="val/mean is not finite at step 0"):
        train(Line(), tmp_path, validation=[torch.tensor([torch.nan])])


@pytest.mark.parametrize(("minutes", "expected"), [(None, [3, 6, 8]), (60, [3, 6, 8]), (1e-9, [5, 6, 7, 8])])
def test_checkpoints_are_saved_by_step_and_by_time_and_pruned(tmp_path, minutes, expected):
    train(Line(), tmp_path, checkpoint_every=3, checkpoint_minutes=minutes, keep_checkpoints=4)
    assert saved_steps(tmp_path) == expected


@pytest.mark.parametrize("log_every", [1, 100])
def test_a_loss_that_is_not_finite_stops_the_run_before_it_is_saved(tmp_path, log_every):
    with pytest.raises(UserError, match="train/loss is not finite by step 4"):
        train(Line(broken_from=6), tmp_path, log_every=log_every, keep_checkpoints=1)
    assert saved_steps(tmp_path) == [2]
    train(module := Line(), tmp_path)
    assert module.weight.isfinite().all()


def test_weights_that_overflow_are_not_saved_though_their_loss_was_finite(tmp_path):
    with pytest.raises(UserError, match="weight is not finite by step 1"):
        train(Line(lr=1e39), tmp_path, checkpoint_every=1)
    assert saved_steps(tmp_path) == []


def test_the_rate_rises_to_its_peak_and_falls_towards_zero():
    factors = [Optimization(lr=1, warmup=0.2).lr_factor(step, 10) for step in range(10)]
    assert factors == pytest.approx([0.5, 1, *(n / 9 for n in range(8, 0, -1))])


def test_a_gpu_that_runs_out_of_memory_is_one_line(tmp_path):
    class Greedy(Line):
        def training_step(self, *_):
            raise torch.OutOfMemoryError("CUDA out of memory")

    with pytest.raises(UserError, match=r"out of GPU memory: lower batch\.tokens"):
        train(Greedy(), tmp_path)


def test_progress_lines_show_the_time_left(tmp_path, caplog, monkeypatch):
    module = Line()
    clock = SimpleNamespace(perf_counter=lambda: 1000.0 * len(module.seen))  # so a step takes 2,000 s
    monkeypatch.setattr("runkit.train.reporter.time", clock)
    with caplog.at_level("INFO", "runkit"):
        train(module, tmp_path)
    assert re.findall(r"step (\d)/8 .* left (.*)", caplog.text) == [("3", "2:46:40"), ("6", "1:06:40")]


def test_each_line_of_the_log_has_its_metrics_in_one_order(tmp_path, caplog):
    class Shuffled(Line):
        def training_step(self, index, _):
            for name in "ab" if index == 0 else "ba":
                self.meters.add(f"train/{name}", torch.tensor(1.0))
            return super().training_step(index, _)

    with caplog.at_level("INFO", "runkit"):
        train(Shuffled(), tmp_path)
    assert caplog.text.count("/8  a 1.000  b 1.000  loss") == 4


def test_with_a_cooldown_the_rate_is_flat_until_it():
    factors = [Optimization(lr=1, warmup=0.2, cooldown=0.4).lr_factor(step, 10) for step in range(10)]
    assert factors == [0.5, 1, 1, 1, 1, 1, 1, 0.75, 0.5, 0.25]
