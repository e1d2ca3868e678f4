import signal
from dataclasses import replace

import pytest
import torch

from runkit.errors import UserError
from runkit.fit import Schedule, fit
from runkit.module import Optimization, TrainingModule
from runkit.run_folder import checkpoint_file, open_run

SCHEDULE = Schedule(
    "cpu",
    "32-true",
    max_steps=8,
    accumulation=2,
    log_every=3,
    validate_every=4,
    checkpoint_every=2,
    loader_workers=0,
    seed=0,
)


class Killed(Exception):
    pass


class Indices(torch.utils.data.Dataset):
    def __getitem__(self, index):
        return index


class Line(TrainingModule):
    def __init__(self, fail_at=None, broken_from=None):
        super().__init__(Optimization(lr=0.1))
        self.weight = torch.nn.Parameter(torch.ones(16))
        self.seen, self.validated, self.fail_at, self.broken_from = [], [], fail_at, broken_from

    def training_step(self, index, _):
        if index == self.fail_at:
            raise Killed
        self.seen.append(index)
        loss = (torch.nn.functional.dropout(self.weight, 0.5) - index).square().mean()
        loss = loss * (torch.nan if self.broken_from is not None and index >= self.broken_from else 1)
        self.meters.add("train/loss", loss)
        return loss

    def validation_step(self, values, _):
        self.validated.append(self.global_step)
        self.meters.add("val/mean", values, counted_as="val/n")


VALIDATION = [torch.tensor([1.0, 2.0, 3.0]), torch.tensor([10.0])]


@pytest.mark.parametrize("fail_at", [4, 7, 8, 9, 15])
def test_a_resumed_run_equals_an_unbroken_one(tmp_path, fail_at):
    unbroken, resumed = Line(), Line()
    fit(unbroken, Indices(), VALIDATION, schedule=SCHEDULE, run_dir=tmp_path / "a")
    with pytest.raises(Killed):
        fit(Line(fail_at), Indices(), VALIDATION, schedule=SCHEDULE, run_dir=tmp_path / "b")
    metrics = fit(resumed, Indices(), VALIDATION, schedule=SCHEDULE, run_dir=tmp_path / "b")
    assert resumed.seen == list(range(fail_at // 4 * 4, 16))
    assert torch.equal(resumed.weight, unbroken.weight)
    assert metrics["step"] == resumed.validated[-1] == 8


def test_validation_is_a_mean_over_examples_at_the_start_the_end_and_between(tmp_path):
    module = Line()
    metrics = fit(module, Indices(), VALIDATION, schedule=replace(SCHEDULE, max_steps=5), run_dir=tmp_path)
    assert (metrics["val/mean"], metrics["val/n"]) == (4.0, 4)
    assert module.validated == [0, 0, 4, 4, 5, 5]


def test_a_finished_run_trains_no_further_and_can_be_extended(tmp_path):
    first, again, longer = Line(), Line(), Line()
    short = replace(SCHEDULE, max_steps=5)
    fit(first, Indices(), None, schedule=short, run_dir=tmp_path)
    fit(again, Indices(), None, schedule=short, run_dir=tmp_path)
    assert again.seen == [] and torch.equal(again.weight, first.weight)
    fit(longer, Indices(), None, schedule=SCHEDULE, run_dir=tmp_path)
    assert longer.seen == list(range(10, 16))


def test_asking_a_finished_run_for_no_steps_still_loads_its_weights(tmp_path):
    trained, loaded = Line(), Line()
    fit(trained, Indices(), None, schedule=SCHEDULE, run_dir=tmp_path)
    metrics = fit(loaded, Indices(), VALIDATION, schedule=replace(SCHEDULE, max_steps=0), run_dir=tmp_path)
    assert metrics["step"] == 8 and torch.equal(loaded.weight, trained.weight)


def test_a_resumed_run_takes_the_new_rate_and_the_new_split_of_its_steps(tmp_path):
    fit(Line(), Indices(), None, schedule=replace(SCHEDULE, max_steps=3), run_dir=tmp_path)
    module = Line()
    module.optimization = Optimization(lr=1e-6)
    before = torch.load(checkpoint_file(tmp_path))["state_dict"]["weight"]
    fit(module, Indices(), None, schedule=replace(SCHEDULE, max_steps=6, accumulation=4), run_dir=tmp_path)
    assert module.seen == list(range(12, 24))
    assert 0 < (module.weight - before).abs().max() < 1e-5


@pytest.mark.parametrize("at", [6, 7])
def test_sigterm_saves_the_last_whole_step_and_exits_as_terminated(tmp_path, at):
    class Signalled(Line):
        def on_train_batch_start(self, index, _):
            if index == at:
                signal.raise_signal(signal.SIGTERM)

    unbroken, resumed, schedule = Line(), Line(), replace(SCHEDULE, checkpoint_every=100)
    fit(unbroken, Indices(), None, schedule=schedule, run_dir=tmp_path / "a")
    with pytest.raises(SystemExit) as stopped:
        fit(Signalled(), Indices(), None, schedule=schedule, run_dir=tmp_path / "b")
    assert stopped.value.code == 143
    fit(resumed, Indices(), None, schedule=schedule, run_dir=tmp_path / "b")
    assert resumed.seen[0] == (at + 1) // 2 * 2 and torch.equal(resumed.weight, unbroken.weight)


def test_a_failed_save_keeps_the_checkpoint_and_a_damaged_one_is_named(tmp_path):
    fit(Line(), Indices(), None, schedule=replace(SCHEDULE, max_steps=2), run_dir=tmp_path)
    file = checkpoint_file(tmp_path)
    good = file.read_bytes()
    file.with_suffix(".partial").symlink_to("/dev/full")
    with pytest.raises(UserError, match="could not be written"):
        fit(Line(), Indices(), None, schedule=SCHEDULE, run_dir=tmp_path)
    assert file.read_bytes() == good
    file.write_bytes(good[:1000])
    with pytest.raises(UserError, match=r"last\.ckpt: not a readable checkpoint"):
        fit(Line(), Indices(), None, schedule=SCHEDULE, run_dir=tmp_path)


def test_a_loss_that_is_not_finite_stops_the_run_before_it_is_saved(tmp_path):
    with pytest.raises(UserError, match="not finite"):
        fit(Line(broken_from=6), Indices(), None, schedule=SCHEDULE, run_dir=tmp_path)
    checkpoint = torch.load(checkpoint_file(tmp_path), weights_only=True)
    assert checkpoint["global_step"] == 2 and checkpoint["state_dict"]["weight"].isfinite().all()


def test_the_rate_rises_to_its_peak_and_falls_towards_zero():
    factors = [Optimization(lr=1, warmup=0.2).lr_factor(step, 10) for step in range(10)]
    assert factors == pytest.approx([0.5, 1, *(n / 9 for n in range(8, 0, -1))])


def test_a_run_folder_refuses_a_second_process_and_a_changed_model(tmp_path):
    config = {"model": {"size": 1}, "models": 1, "steps": 1}
    with open_run(tmp_path, config, ["model"]) as resuming:
        assert not resuming
        with pytest.raises(UserError, match="another process"), open_run(tmp_path, config, ["model"]):
            pass
    checkpoint_file(tmp_path).parent.mkdir()
    checkpoint_file(tmp_path).touch()
    with open_run(tmp_path, config | {"steps": 2, "models": 2}, ["model"]) as resuming:
        assert resuming
    with (
        pytest.raises(UserError, match=r"model\.size was 1"),
        open_run(tmp_path, {"model": {"size": 2}}, ["model"]),
    ):
        pass
