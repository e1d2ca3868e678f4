import pytest
from reading_questions import made_up
from saved_as import table

from rpgcm_cli.config import load_config
from rpgcm_cli.recipes import run_recipe
from runkit.errors import UserError

TRAINING = ["dry_run=true", "trainer.accelerator=cpu", "logger=csv"]


@pytest.mark.parametrize(
    ("script", "settings", "count"),
    [
        ("train", "experiment=finetune task=choice model.name={model} data.keep_copies=true", "data/train_n"),
        (
            "train",
            "experiment=evergreen model.name={model} data.test={test} model.channels=10",
            "data/train_n",
        ),
        ("evaluate", "task=choice llm.model=m data.keep_copies=true", "n"),
        ("evaluate", "task=exam llm.model=m", "n"),
    ],
    ids=["finetune", "evergreen", "fewshot", "exam"],
)
def test_a_command_reads_gbk_once_it_is_named(small_bert, tmp_path, script, settings, count):
    rows = [[q.passage, q.stem, *q.options, q.answer] for q in map(made_up, range(12))]
    for name, part in (("a.csv", rows[2:]), ("b.csv", rows[:2])):
        (tmp_path / name).write_bytes(
            table([["passage", "question", *"ABCD", "answer"], *part]).encode("gbk")
        )
    words = settings.format(model=small_bert, test=tmp_path / "b.csv").split()
    words += [*TRAINING, f"data.path={tmp_path / 'a.csv'}", f"run_dir={tmp_path / 'run'}"]
    with pytest.raises(UserError, match=r"a.csv, line 2: not UTF-8.*encoding=gb18030"):
        run_recipe(load_config(words, script))
    assert run_recipe(load_config([*words, "encoding=gb18030"], script))[count] > 0


def test_an_unknown_encoding_is_refused_with_the_config():
    with pytest.raises(UserError, match="encoding=ansi: no such encoding"):
        load_config(["task=exam", "llm.model=m", "encoding=ansi"], "evaluate")
