import pytest
import torch
from toy import Killed, Line, train

from runkit.errors import UserError
from runkit.runs.run_folder import saved_steps
from runkit.train.watch import Criteria

WATCHED = {"criteria": Criteria("val/loss", "train/told"), "validate_every": 1, "keep_checkpoints": 1}
WATCHED |= {"log_every": 1, "accumulation": 1}


class Scripted(Line):
    """Reports the given losses: `heldout[n]` after n steps, and `training[n]` in step n + 1."""

    def __init__(self, heldout, training=(0.1,) * 9, **settings):
        super().__init__(**settings)
        self.heldout, self.losses = heldout, training

    def training_step(self, index, _):
        self.meters.add("train/told", torch.tensor(self.losses[self.global_step]))
        return super().training_step(index, _)

    def validation_step(self, values, _):
        self.meters.add("val/loss", torch.tensor(self.heldout[self.global_step]))
        self.meters.add("val/score", torch.tensor(self.global_step in (1, 2)))


OVERFITS = [3, 2, 1.5, 1, 2, 4, 6, 8, 9]


def test_overfitting_is_no_divergence_and_the_best_step_outlives_a_kill(tmp_path):
    with pytest.raises(Killed):
        train(Scripted(OVERFITS, fail_at=7), tmp_path, **WATCHED)
    last = train(Scripted(OVERFITS), tmp_path, **WATCHED)
    assert saved_steps(tmp_path) == [3, 8] and (last.checkpoint.step, last.metrics["val/loss"]) == (8, 9)
    for export in ("best", 3):
        fitted = train(Scripted(OVERFITS), tmp_path, export=export, **WATCHED)
        assert fitted.checkpoint.step == fitted.metrics["exported_step"] == 3
        assert (fitted.metrics["step"], fitted.metrics["val/loss"]) == (8, 1)
    assert saved_steps(tmp_path) == [3, 8]

    (fitted.checkpoint.folder / "rank-00000.safetensors").write_bytes(b"")
    with pytest.raises(UserError, match="step-00000003: is damaged"):
        train(Scripted(OVERFITS), tmp_path, export="best", **WATCHED)


@pytest.mark.parametrize(
    ("change", "kept"),
    [({"criteria": Criteria("val/loss", "train/told", "val/score")}, [2, 8]), ({"keep_best": False}, [8])],
)
def test_a_score_comes_before_the_loss_and_the_best_need_not_be_kept(tmp_path, change, kept):
    module = Scripted([3, 2, 1.5, *[1] * 6])
    train(module, tmp_path, **WATCHED | change)
    assert saved_steps(tmp_path) == kept


@pytest.mark.parametrize(
    ("heldout", "training"),
    [
        ([3, 2, 2, 2.1, 2.1, 2.1, 6.5], [3, 2, 2, 2, 2, 6.5]),  # both losses fall back
        ([3, 2, 2, 2.1, 2.1, 2.1, 501], [2] * 6),  # only the last step did it
        ([3, 2, 2, 2.1, 2.1, 2.1, torch.nan], [2] * 6),
        ([3, 2, 2, 2.1, 2.1], [2, 2, 2, 2, 2, 501]),  # found without waiting for a validation
    ],
)
def test_a_diverged_run_stops_and_goes_on_from_its_last_sound_step(tmp_path, heldout, training):
    settings = WATCHED | {"validate_every": 2, "checkpoint_every": 1}
    with pytest.raises(UserError, match=r"has diverged: .* step 6\. Lower optimizer\.lr.* from step 4"):
        train(Scripted(heldout, training), tmp_path, **settings)
    assert saved_steps(tmp_path) == [2, 4] and list(tmp_path.glob("checkpoints/diverged-step-*"))
    train(module := Scripted([2] * 9), tmp_path, **settings)
    assert module.seen == [4, 5, 6, 7]


@pytest.mark.parametrize(
    ("training", "log_every"),
    [([3, 1, *[0.1] * 6], 50), ([4, 3.5, 3, 3.2, 3, 3.1, 3, 3], 1)],
    ids=["reported-at-step-1-only", "harder-than-the-held-out-data"],
)
def test_a_training_loss_that_is_high_but_has_not_risen_stops_no_run(tmp_path, training, log_every):
    module = Scripted([3, 1, 0.3, 0.3, 1.5, 1.5, 1, 1, 1], training)
    assert train(module, tmp_path, **WATCHED | {"log_every": log_every}).checkpoint.step == 8


def test_a_run_with_no_held_out_data_is_judged_by_its_training_loss(tmp_path):
    settings = WATCHED | {"validation": []}
    train(Scripted([], [40] * 4), tmp_path, max_steps=4, **settings)  # high from the start is no divergence
    with pytest.raises(UserError, match=r"rose from 40 to 500 by step 7.* from step 4"):
        train(Scripted([], [40] * 6 + [500]), tmp_path, **settings)
    with pytest.raises(UserError, match="export=best needs held-out data"):
        train(Scripted([]), tmp_path, export="best", **settings)
