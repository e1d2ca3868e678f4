import pytest

from runkit.errors import UserError
from runkit.runs.run_folder import check_resume, check_settings, open_run, write_config

CONFIG = {"model": {"size": 1, "depth": 1}, "models": 1, "mix": None, "data": {"path": "a", "contents": "x"}}
FIXED = ["model", "mix", "data.contents"]


@pytest.fixture
def saved(tmp_path):
    with open_run(tmp_path, CONFIG, FIXED):
        (tmp_path / "checkpoints" / "step-00000001").mkdir(parents=True)
    return tmp_path


def test_a_run_folder_refuses_a_second_process(tmp_path):
    with (
        open_run(tmp_path, CONFIG, FIXED),
        pytest.raises(UserError, match="another process"),
        open_run(tmp_path, CONFIG, FIXED),
    ):
        pass


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": {"size": 2, "depth": 3}}, "(model.depth was 1, model.size was 1)"),
        ({"data": {"path": "b", "contents": "y"}}, "(data.contents was x, data.path was a)"),
        ({"mix": {"poems": 1}}, "(mix was None)"),
        ({"model": None}, "(model was set)"),
    ],
)
def test_a_resume_names_every_key_that_it_refuses_and_keeps_the_record(saved, change, message):
    with pytest.raises(UserError) as refused, open_run(saved, CONFIG | change, FIXED):
        pass
    assert message in str(refused.value)
    check_resume(saved, CONFIG, FIXED)


def test_the_same_texts_may_move_and_other_keys_may_change(saved):
    with open_run(saved, CONFIG | {"models": 2, "data": {"path": "b", "contents": "x"}}, FIXED):
        assert "path: b" in (saved / "config.yaml").read_text()


def test_contents_may_be_a_mapping_that_gains_keys_but_keeps_its_values(tmp_path):
    with open_run(tmp_path, {"data": {"path": "a", "contents": {"text": "x"}}}, FIXED):
        (tmp_path / "checkpoints" / "step-00000001").mkdir(parents=True)
    check_resume(tmp_path, {"data": {"path": "b", "contents": {"text": "x", "new": 1}}}, FIXED)
    with pytest.raises(UserError, match=r"\(data.contents.text was x, data.path was a\)"):
        check_resume(tmp_path, {"data": {"path": "b", "contents": {"text": "y"}}}, FIXED)


def test_a_run_that_recorded_no_optimizer_had_adamw(tmp_path):
    write_config(tmp_path, {"optimizer": {"lr": 1}})
    check_settings(tmp_path, {"optimizer": {"lr": 1, "name": "adamw"}}, ["optimizer.name"])
    with pytest.raises(UserError, match=r"optimizer\.name was adamw"):
        check_settings(tmp_path, {"optimizer": {"lr": 1, "name": "muon"}}, ["optimizer.name"])
