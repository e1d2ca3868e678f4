import json
from dataclasses import replace
from functools import cache

import pytest
from saved_as import any_text, lines, objects, table, tables, write

from rpgcm.tasks.data import Selection, load_splits
from rpgcm.tasks.readers import READERS
from runkit.errors import UserError
from workbench.cli import load_config
from workbench.schemas import tasks as task_schema
from workbench.task_files import locate

POEM = {
    "poem": "白日依山尽|黄河入海流",
    "sentiments": {"holistic": "positive", "line1": "Neutral", "line2": "5"},
}
IDIOMS = {
    "content": "他#idiom#，又#idiom#。",
    "candidates": [["甲", "乙"], ["丙", "丁"]],
    "groundTruth": ["乙", "丙"],
}

# task: the variants of one file, and the texts and answers that each must give
CASES = {
    "classification": (
        tables(["text", "label"], [["学而", "Ru"], ["道可", "1.0"], ["时习", " RU"]]),
        [("学而", "Ru"), ("道可", "1"), ("时习", "Ru")],
    ),
    "tlc": (any_text("远古\t先秦\t学而\n中古\t唐\t白日\n"), [("学而", "远古"), ("白日", "中古")]),
    "fspc": (
        objects([POEM]),
        [("白日依山尽，黄河入海流。", "positive"), ("白日依山尽", "neutral"), ("黄河入海流", "positive")],
    ),
    "chid": (objects([IDIOMS]), [("他【？】，又□□□□。", "B"), ("他□□□□，又【？】。", "A")]),
    "glner": (
        tables(["text", "label"], [[" 读论语", '[[2, 4, "NOUN_bookname"]]'], ["学而", ""]]),
        [(" 读论语", ((2, 4, "noun_bookname"),)), ("学而", ())],
    ),
    "c3bench_ner": (
        tables(["classical_Chinese", "entity"], [["孔丘见孔", "孔、孔丘"], ["学而", "[]"]]),
        [("孔丘见孔", ((0, 2, "entity"), (3, 4, "entity"))), ("学而", ())],
    ),
    "cclue_ner": (
        any_text('论 B-NOUN_BOOKNAME\n语\ti-noun_bookname\n",",O\n\n\n学,o\n'),
        [("论语,", ((0, 2, "NOUN_BOOKNAME"),)), ("学", ())],
    ),
    "evahan": (
        any_text("孔子/nr 曰/v\n\n//w\n"),
        [("孔子曰", ((0, 2, "nr"), (2, 3, "v"))), ("/", ((0, 1, "w"),))],
    ),
    "punc": (
        tables(["text", "label"], [["子曰学", "O：。"], ["𠀀乎", "o？"]]),
        [("子曰学", ((1, 2, "："), (2, 3, "。"))), ("𠀀乎", ((1, 2, "？"),))],
    ),
    "translation": (
        tables(["source", "target"], [["学而", "学习, 并且"], ["时习 ", "按时温习"]]),
        [("学而", "学习, 并且"), ("时习", "按时温习")],
    ),
    "wywmt": (any_text("学而\t学习并且\n时习\t按时温习\n"), [("学而", "学习并且"), ("时习", "按时温习")]),
    "punctuation": (
        any_text("子曰：“学, 3.14 乎?！”\n……\n"),
        [("子曰学314乎", ((1, 2, "："), (2, 3, "，"), (6, 7, "？")))],
    ),
}


@cache
def task_named(name):
    config = load_config([f"task={name}", "data.path=any", "llm.model=any"], "evaluate")
    return locate(config.tasks[0], config.data)[0]


def load(name, path, **data):
    """The splits of a task whose training and scored files are the same one."""
    return load_splits(task_named(name), Selection(path, **{"test": path, "heldout": 0} | data))


@pytest.mark.parametrize("name", CASES)
def test_each_reader_gives_the_clean_files_result_however_it_was_saved(tmp_path, name):
    variants, expected = CASES[name]
    for file, text in variants:
        path = write(tmp_path, file if "." in file else f"{file}.txt", text)
        assert [(example.text, example.gold) for example in load(name, path).test] == expected, file


def test_the_config_knows_every_reader():
    assert task_schema._HEADS.keys() == READERS.keys()


@pytest.mark.parametrize(
    ("name", "file", "text", "message"),
    [
        ("gjc", "a.tsv", "儒藏\t学而\n兵藏\t孙子\n", "2: the label '兵藏' is not one of 儒藏"),
        ("gjc", "a.tsv", "儒藏\t学而\n\n孙子\n", r"3: 1 cell\(s\), but there are 2 columns"),
        ("tlc", "a.tsv", "远古\t学而\n", r"1: 2 cell\(s\), but there are 3 columns"),
        ("punc", "a.tsv", "学而\tO。\n子曰学\tO：\n", "2: 3 characters, but 2 labels"),
        ("gjc", "a.tsv", "我的数据\t\n儒藏\t学而\n", "1: one cell is filled, as in a title"),
        ("classification", "a.csv", "text,label\n一,1\n二,NaN\n", "3: NaN is no label"),
        ("classification", "a.csv", "text,label\n一,#DIV/0!\n", "2: #DIV/0! is no label"),
        ("punc", "a.tsv", "学而\tO…\n", "1: the label '…' is not one of"),
        ("fspc", "a.json", lines([POEM, POEM]).replace("Neutral", "sad"), "1: the label 'sad'"),
        ("fspc", "a.json", lines([POEM, POEM | {"poem": "一|二|三"}]), "2: no field line3"),
        ("fspc", "a.json", lines([POEM | {"poem": "一二"}]), "1: the poem's lines"),
        ("chid", "a.json", lines([IDIOMS | {"content": "#idiom#"}]), r"1: 1 #idiom# blank\(s\), 2 list"),
        ("chid", "a.json", lines([IDIOMS | {"groundTruth": ["乙", "戊"]}]), "1: the answer '戊'"),
        ("glner", "a.jsonl", '{"text": "学", "label": [[0, 2, "noun_other"]]}', "1: .* within the text's 1"),
        ("glner", "a.jsonl", '{"text": "学", "label": [[0, 1, "verb"]]}', "1: the label 'verb'"),
        ("chid", "a.json", lines([IDIOMS | {"content": "#idiom#" * 101}]), "1: 101 blanks, and the limit"),
        ("glner", "a.jsonl", '{"text": "学", "spans": []}', "1: no field label"),
        ("entities", "a.jsonl", '{"text": "学而", "label": [[0, 2, "a"], [1, 2, "b"]]}', "1: .* overlap"),
        (
            "c3bench_ner",
            "a.json",
            '{"classical_Chinese": "学", "entity": "孔"}',
            "1: the entity 孔 is not in",
        ),
        ("cclue_ner", "a.txt", "学 O\n而 O\n时 B-VERB\n", "3: the label 'VERB'"),
        ("cclue_ner", "a.txt", "学 O\n论语 O\n", "2: expected a character and a tag"),
        ("translation", "a.csv", "source,target\n一,壹\n二,\n", "3: target is empty"),
        ("translation", "a.csv", "source,target\n一,#N/A\n", "2: #N/A is no translation"),
        ("evahan", "a.txt", "学/v\n而\n", "2: '而' is not word/tag"),
        ("choice", "a.csv", "passage,question,A,B,answer\n一,二,三,四,AB\n", "2: the answer is AB"),
    ],
)
def test_a_wrong_label_or_length_is_named_by_its_file_and_line(tmp_path, name, file, text, message):
    with pytest.raises(UserError, match=f"{file}, line {message}"):
        load(name, write(tmp_path, file, text))


def test_aligned_files_are_paired_by_name_and_by_line(tmp_path, caplog):
    write(tmp_path, "train.src", "学而\n")
    write(tmp_path, "train.tgt", "学习并且")
    variants = zip(any_text("一\n\n二\n"), any_text("壹\n\n贰\n"), strict=True)
    for (name, sources), (_, targets) in variants:
        write(tmp_path, f"书/{name}/Source.TXT", sources)
        write(tmp_path, f"书/{name}/target.txt", targets)
    splits = load("aligned", tmp_path, test=None, cut=0.5)
    assert "data.cut is not used" in caplog.text
    assert [(pair.text, pair.gold) for pair in splits.train] == [("学而", "学习并且")]
    assert [(pair.text, pair.gold) for pair in splits.test] == [("一", "壹"), ("二", "贰")] * 4


def test_a_folder_of_aligned_files_is_not_listed_once_for_each(tmp_path, monkeypatch):
    for number in range(20):
        write(tmp_path, f"{number}.src", f"学{number}")
        write(tmp_path, f"{number}.tgt", f"学习{number}")
    listed, iterdir = [], type(tmp_path).iterdir
    monkeypatch.setattr(type(tmp_path), "iterdir", lambda folder: listed.append(folder) or iterdir(folder))
    assert len(load("aligned", tmp_path, test=None).test) == 16 and len(listed) < 3


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.src": "一\n二", "a.tgt": "壹"}, "a.src: 2 lines of text, but a.tgt has 1"),
        ({"a.src": "一\n\n二", "a.tgt": "壹\n贰"}, "a.tgt, line 2: the same line of the other file is blank"),
        ({"a.src": "一"}, "a.src: 0 files of translations beside it"),
        ({"a.txt": "一"}, "no file to score whose name ends in source.txt or .src"),
        ({"a.src": "一", "a.tgt": "壹"}, "too few different texts"),
    ],
)
def test_files_that_are_not_aligned_are_refused(tmp_path, files, message):
    for name, text in files.items():
        write(tmp_path, name, text)
    with pytest.raises(UserError, match=message):
        load("aligned", tmp_path, test=None)


def test_a_row_of_totals_is_pointed_out(tmp_path, caplog):
    load("classification", write(tmp_path, "a.csv", "text,label\n一,1\n二,1\n三,2\n四,2\nTotal,6\n"))
    assert "a.csv, line 6: '6' is one of 1 label(s) that occur only once" in caplog.text


def test_a_text_with_no_marks_teaches_no_punctuation(tmp_path):
    with pytest.raises(UserError, match="nothing to learn"):
        load("punctuation", write(tmp_path, "raw.txt", "学而时习之\n不亦说乎\n"))


def test_a_scored_label_that_training_never_shows_is_an_error(tmp_path):
    train = write(tmp_path, "train.csv", "text,label\n一,a\n二,b\n")
    with pytest.raises(UserError, match=r"dev.csv, line 2: the label 'c' is not one of a, b.*task.labels"):
        load("classification", train, test=write(tmp_path, "dev.csv", "text,label\n三,c\n"))


def test_a_folders_files_are_found_by_name_and_none_is_cut_unasked(paragraphs, tmp_path):
    write(tmp_path, "Dev.CSV", table([["text", "label"], *paragraphs[::5] * 2]))
    with pytest.raises(UserError, match=r"no training file named train.*data.cut=0.8"):
        load("classification", tmp_path, test=None)
    splits = load("classification", tmp_path, test=None, cut=0.5, heldout=0.1)
    parts = [{example.text for example in part} for part in (splits.train, splits.heldout, splits.test)]
    assert all(parts) and sum(map(len, parts)) == len(set.union(*parts)) == len(paragraphs[::5])
    assert splits.history.cut and len(parts[2]) == pytest.approx(len(paragraphs) / 10, abs=2)

    write(tmp_path, "train.jsonl", lines({"text": text, "label": book} for text, book in paragraphs[1::5]))
    assert not load("classification", tmp_path, test=None, cut=0.5).history.cut
    write(tmp_path, "train.tsv", "")
    with pytest.raises(UserError, match="may be copies"):
        load("classification", tmp_path, test=None)


@pytest.mark.parametrize(
    ("name", "file", "count"),
    [
        ("fspc", "wyweb/data/tasks/fspc/dev.json", 5000),
        ("fspc", "cclue/data/fspc/raw.json", 25_000),
        ("glner", "wyweb/data/tasks/glner/dev.jsonl", 2000),
        ("wywmt", "wyweb/data/tasks/wywmt/dev.tsv", 19_981),
        ("tlc_fine", "wyweb/data/tasks/tlc/dev.tsv", 6115),
        ("cclue_ner", "cclue/data/ner/test.txt", 327),
        ("cclue_fspc", "cclue/data/fspc/test.tsv", 2000),
        ("fewclue_chid", "chid/datasets/chid/test_public.json", 2002),
        ("evahan", "evahan/2022/data_and_doc/EvaHan_testa_gold.txt", 1593),
    ],
)
def test_public_sets_have_their_published_sizes(shared_data, name, file, count):
    task = task_named(name)
    assert sum(1 for _ in READERS[task.reader](shared_data / file, task)) == count


def test_a_second_text_is_read_where_the_task_names_its_column(tmp_path):
    task = task_named("classification")
    task = replace(task, columns={"text": ["古文"], "pair": ["译文"], "label": ["对否"]})
    path = write(tmp_path, "a.json", json.dumps({"古文": "学而", "译文": "学习", "对否": True}))
    assert [(e.text, e.query, e.gold) for e in READERS[task.reader](path, task)] == [("学而", "学习", "True")]
