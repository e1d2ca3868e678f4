"""No recipe destroys finished work, or a file of the user's."""

import json
import shutil
from types import SimpleNamespace
from unittest import mock

import pytest
from saved_as import table, write

from rpgcm_cli.config import load_config
from rpgcm_cli.recipes import run_recipe
from runkit.errors import UserError
from runkit.runs.run_folder import is_finished, saved_checkpoints, saved_steps

RECIPES = ["pretrain", "finetune", "evergreen", "hrtune"]
SMALL = ["trainer.max_steps=2", "trainer.validate_every=2", "trainer.checkpoint_every=1", "logger=csv"]
SMALL += ["trainer.keep_checkpoints=2", "trainer.precision=32-true"]


@pytest.fixture(scope="module")
def commands(small_overrides, small_bert, chatting, paragraphs, tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    books = write(root, "books.csv", table([["text", "label"], *paragraphs[::16]]))
    rows = [[text, "何也", *text[:4], "ABCD"[n % 4]] for n, (text, _) in enumerate(paragraphs[::20][:16])]
    header = ["passage", "question", *"ABCD", "answer"]
    train = write(root, "train.csv", table([header, *rows[4:]]))
    test = write(root, "test.csv", table([header, *rows[:4]]))
    encoder = [f"model.name={small_bert}", "batch.size=4", "batch.length=32", "data.heldout=0.3"]
    quiet = ["showcase.picture=null", "showcase.masks=[]", "validation.baselines=false"]
    return {
        "pretrain": [*small_overrides, *quiet, "model.glyph=false", "batch.workers=0"],
        "finetune": ["experiment=finetune", "task=classification", f"data.path={books}", *encoder],
        "evergreen": [
            *("experiment=evergreen", "model.channels=20", f"data.path={train}", f"data.test={test}"),
            *encoder,
        ],
        "hrtune": chatting("batch.size=2", "data.heldout=0.04"),
    }


@pytest.fixture(scope="module", params=RECIPES)
def original(request, commands, tmp_path_factory):
    def start(folder, *overrides):
        return run_recipe(load_config([*commands[request.param], *SMALL, *overrides, f"run_dir={folder}"]))

    start(folder := tmp_path_factory.mktemp(request.param))
    return start, folder


@pytest.fixture
def finished(original, tmp_path):
    """A copy of a run of two steps, with a file of the user's in its export."""
    start, source = original
    folder = shutil.copytree(source, tmp_path / "run")
    (folder / "model/LICENSE").write_text("mine")
    return SimpleNamespace(
        folder=folder, before=results(folder), start=lambda *overrides: start(folder, *overrides)
    )


def results(folder):
    files = [*folder.glob("model/**/*"), *(folder / name for name in ("config.yaml", "metrics.json"))]
    files += [folder / "results.md", folder / "predictions.jsonl"]
    return {str(file.relative_to(folder)): file.read_bytes() for file in files if file.is_file()}


def weights(files):
    """That were trained."""
    return {name: files[name] for name in files if name.endswith(".safetensors") and "selector" not in name}


def test_a_model_with_no_checkpoints_is_never_replaced(finished):
    shutil.rmtree(finished.folder / "checkpoints")
    only_export = "trainer.max_steps=0" if (finished.folder / "lexicon").exists() else "trainer.export=2"
    for change in (only_export, "seed=1"):
        with pytest.raises(UserError, match="model: would be replaced"):
            finished.start(change)
    assert results(finished.folder) == finished.before
    shutil.rmtree(finished.folder / "model")
    with pytest.raises(UserError, match="no checkpoint to export"):
        finished.start(only_export)


def test_damaged_checkpoints_cost_no_result(finished):
    first, second = saved_checkpoints(finished.folder)
    (second / "rank-00000.safetensors").write_bytes(b"")
    with pytest.raises(UserError, match="the checkpoints reach only step 1"):
        finished.start("trainer.export=1")
    (first / "rank-00000.safetensors").write_bytes(b"")
    with pytest.raises(UserError, match="every checkpoint is damaged"):
        finished.start("trainer.max_steps=3")
    assert results(finished.folder) == finished.before and is_finished(finished.folder)


def test_an_extension_that_diverges_stops_and_changes_no_result(finished):
    with pytest.raises(UserError, match=r"has diverged: .* goes on from step 2"):
        finished.start("optimizer.lr=10", "trainer.max_steps=12", "trainer.keep_checkpoints=1")
    assert results(finished.folder) == finished.before and saved_steps(finished.folder)[-1] == 2


@pytest.mark.slow
def test_any_kept_step_is_exported_and_the_users_files_stay(finished):
    (finished.folder / "model/README.md").write_text("my own card")
    with pytest.raises(UserError, match="the kept steps are 1, 2"):
        finished.start("trainer.export=3")
    finished.start("trainer.export=1", "trainer.keep_checkpoints=1")
    earlier = results(finished.folder)
    metrics = json.loads(earlier["metrics.json"])
    assert (metrics["step"], metrics["exported_step"]) == (2, 1)
    assert weights(earlier) != weights(finished.before) and earlier["model/LICENSE"] == b"mine"
    assert earlier["config.yaml"] == finished.before["config.yaml"]
    assert (finished.folder / "previous/1/model/README.md").read_text() == "my own card"
    finished.start("trainer.export=best")
    assert weights(results(finished.folder)) == weights(finished.before)


def test_an_extension_that_fails_at_its_very_end_leaves_the_old_model_with_its_scores(finished, monkeypatch):
    monkeypatch.setattr("rpgcm_cli.training.lifecycle.write_card", mock.Mock(side_effect=OSError(28, "full")))
    with pytest.raises(UserError, match="the disk is full"):
        finished.start("trainer.max_steps=3")
    assert results(finished.folder) | {"config.yaml": ""} == finished.before | {"config.yaml": ""}
    assert not is_finished(finished.folder) and not (finished.folder / ".staged").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("model/notes.txt", ""),
        ("lexicon/a.txt", ""),
        ("config.yaml", "a: 1"),
        ("history.csv", "step,a\n1,2\n"),
    ],
)
def test_a_folder_with_the_users_file_under_a_runs_name_is_refused(commands, tmp_path, name, text):
    (file := tmp_path / name).parent.mkdir(exist_ok=True)
    file.write_text(text)
    with pytest.raises(UserError, match=r"would be replaced|not a run's config"):
        run_recipe(load_config([*commands["finetune"], *SMALL, f"run_dir={tmp_path}"]))
    assert file.read_text() == text


def test_a_model_is_not_fine_tuned_over_itself(commands, small_bert, tmp_path):
    shutil.copytree(small_bert, tmp_path / "model")
    before, place = results(tmp_path), [f"model.name={tmp_path / 'model'}", f"run_dir={tmp_path}"]
    with pytest.raises(UserError, match="model: would be replaced"):
        run_recipe(load_config([*commands["finetune"], *SMALL, *place]))
    assert results(tmp_path) == before


def test_an_evaluation_keeps_its_table_until_it_has_a_new_one(commands, tmp_path):
    def start(*overrides):
        settings = [*commands["finetune"], *SMALL, f"run_dir={tmp_path}", *overrides]
        return run_recipe(load_config(settings, "evaluate"))

    mine = write(tmp_path, "classification/seed-0/checkpoints/notes.txt", "mine")
    start()
    before = results(tmp_path)
    assert list(mine.parent.glob("step-*")) == [] and mine.exists()
    with pytest.raises(UserError, match="has diverged"):
        start("seeds=[1]", "optimizer.lr=10", "trainer.max_steps=12")
    assert results(tmp_path) == before
    start("seeds=[0,1]")
    assert (tmp_path / "previous/1/predictions.jsonl").read_bytes() == before["predictions.jsonl"]
    assert results(tmp_path)["config.yaml"] != before["config.yaml"]
