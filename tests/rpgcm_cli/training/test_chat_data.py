import gzip

import pyarrow.parquet
import pytest
import yaml
from saved_as import lines, table, workbook, write

from closeread.letters import letters
from hrtune.files import TINY, read_files, read_hrbench
from hrtune.hrbench import write_hrbench
from hrtune.weights import Pretrained
from rpgcm_cli.config import load_config
from rpgcm_cli.training.chat_data import load_conversations, load_data
from rpgcm_cli.training.hrtune import hrtune
from runkit.errors import UserError


def records(*questions):
    return [{"instruction": question, "output": "答"} for question in questions]


@pytest.fixture(scope="module")
def source(small_qwen):
    return Pretrained(str(small_qwen()))


def test_a_folder_is_read_at_any_depth_and_its_test_files_are_not_trained_on(chatting, tmp_path, caplog):
    caplog.set_level("INFO")
    (tmp_path / "train.csv").write_bytes("instruction,output\n一,答\n八。,答\n".encode("gbk"))
    write(tmp_path, "more/notes.docx", "")
    (tmp_path / "more/latest.jsonl.gz").write_bytes(gzip.compress(lines(records("二")).encode("gbk")))
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records("三")), tmp_path / "more/part.parquet")
    workbook(tmp_path / "more/sheet.xlsx", data=[["指令", "输出"], ["四", "答"]])
    for name, question in (("dev.csv", "七"), ("Test.csv", "八"), ("测试集/a.csv", "九")):
        write(tmp_path, name, "").write_bytes(
            table([["instruction", "output"], [question, "答"]]).encode("gbk")
        )
    found = load_conversations(load_config(chatting(f"data.path={tmp_path}", "encoding=gbk")))
    assert ["".join(c.turns[0][1] for c in part) for part in (found.train, found.validation)] == [
        "一二三四",
        "七",
    ]
    assert "named as test files: Test.csv, 测试集/a.csv" in caplog.text
    assert "unused files: more/notes.docx" in caplog.text and "1 training examples copy" in caplog.text
    with pytest.raises(UserError, match="only test and validation files"):
        load_conversations(load_config(chatting(f"data.path={write(tmp_path, 'b/test.csv', '').parent}")))


def test_a_question_that_a_test_file_repeats_is_not_trained_on(chatting, tmp_path):
    def asked(path):
        return {c.turns[0][1] for c in load_conversations(load_config(chatting(f"data.path={path}"))).train}

    questions = read_hrbench(TINY)
    write_hrbench(tmp_path / "train.jsonl", questions)
    write_hrbench(tmp_path / "test.jsonl", questions[:1])
    scored = questions[0].sources[0]
    assert any(scored in text for text in asked(tmp_path / "train.jsonl"))
    assert not any(scored in text for text in asked(tmp_path))


@pytest.mark.parametrize(("field", "value"), [("split", "test"), ("weight", 0)])
@pytest.mark.parametrize("marked", [0, 1])
def test_a_split_or_weight_that_only_some_rows_have_is_refused(tmp_path, field, value, marked):
    rows = records("一", "二")
    rows[marked][field] = value
    path = write(tmp_path, "a.jsonl", lines(rows))
    with pytest.raises(UserError, match=f"line 2: {field} is filled in only some rows"):
        read_files([path])
    assert len(read_files([path], ignore=[field])[1]) == 2


def test_no_held_out_example_has_a_twin_in_training(chatting, source, paragraphs, tmp_path):
    path = write(
        tmp_path, "a.jsonl", lines(records(*(t + end for t, _ in paragraphs[:40] for end in ("", "。"))))
    )
    data = load_data(
        load_config(chatting(f"data.path={path}", "data.heldout=0.3", "batch.length=999")), source
    )
    train, heldout = (
        {letters(source.tokenizer.decode(e.ids)) for e in p} for p in (data.train, data.heldout)
    )
    assert len(heldout) == 12 and not train & heldout


def test_a_run_of_the_first_release_goes_on_with_its_own_split(chatting, source, tmp_path):
    write(tmp_path, "data/test.jsonl", lines(records("一", "二", "三")))
    write(tmp_path, "data/train.jsonl", lines(records("一。", "四", "四。", "五")))
    write(tmp_path, "data/more/a.jsonl", lines(records("六")))
    config = load_config(
        chatting(f"data.path={tmp_path / 'data'}", "data.heldout=0.3", f"run_dir={tmp_path}")
    )
    recorded = "e9ed0c28fd36355d"  # what release 0.1 made of these files
    assert load_data(config, source).signature != recorded
    write(tmp_path, "config.yaml", yaml.safe_dump({"data": {"contents": recorded}}))
    write(tmp_path, "checkpoints/step-00000002/manifest.json", "")
    assert load_data(config, source).signature == recorded


def test_a_dry_run_shows_an_example_with_its_targets_marked(chatting, tmp_path, caplog):
    caplog.set_level("INFO")
    path = write(tmp_path, "a.csv", "instruction,输入,output\n译,学而,学习\n")
    hrtune(load_config(chatting(f"data.path={path}", "dry_run=true")))
    assert "user\n译\n学而<|im_end|>\n<|im_start|>assistant\n⟦学习<|im_end|>⟧\n" in caplog.text
