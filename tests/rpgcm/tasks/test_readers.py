import json
from dataclasses import replace

import pytest
from saved_as import any_text, lines, objects, table, tables, workbook, write
from task_splits import load, task_named

from rpgcm.tasks.readers import READERS
from rpgcm_cli.schemas import tasks as task_schema
from runkit.errors import UserError

POEM = {
    "poem": "白日依山尽|黄河入海流",
    "sentiments": {"holistic": "positive", "line1": "Neutral", "line2": "5"},
}
IDIOMS = {
    "content": "他#idiom#，又#idiom#。",
    "candidates": [["甲", "乙"], ["丙", "丁"]],
    "groundTruth": ["乙", "丙"],
}

FETCHED = {"fetched": True, "keep_copies": True}
GARBLED = "子曰：温故而知新，可以为师矣。".encode("gbk").decode(errors="replace")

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
        any_text('论 B-NOUN_BOOKNAME\n语\tn\ti-noun_bookname\n",",O\n\n\n学,o\n'),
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
        ("classification", "a.csv", "text,label\n一,1\n二,NaN\n", "3: NaN stands for a missing value"),
        ("classification", "a.csv", "text,label\n一,#DIV/0!\n", "2: #DIV/0! stands for a missing value"),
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
        ("cclue_ner", "a.txt", "学 O B-NOUN_OTHER\n", "1: expected a character and a tag"),
        ("cclue_ner", "a.txt", "学 O\n论语 O\n", "2: expected a character and a tag"),
        ("translation", "a.csv", "source,target\n一,壹\n二,\n", "3: target is empty"),
        ("translation", "a.csv", "source,target\n一,#N/A\n", "2: #N/A stands for a missing value"),
        ("translation", "a.csv", "source,target\n一,NULL\n", "2: NULL is no translation"),
        ("classification", "a.csv", "text,label\n#REF!,a\n", "2: #REF! stands for a missing value"),
        ("classification", "a.csv", f"text,label\n学\ufffd,a\n{GARBLED},b\n", "3: .* mostly replacement"),
        ("translation", "a.csv", "source,target\n学而,锟斤拷锟斤拷习\n", "2: .* mostly replacement"),
        ("punctuation", "a.txt", f"学而。\n{GARBLED}\n", "2: .* mostly replacement"),
        ("classification", "a.csv", "text,text_b,label\n一,二,a\n", r"2: text_b holds .*ignore=\[text_b\]"),
        (
            "translation",
            "a.csv",
            "source,原文,target\n论语,学而,学习\n",
            "2: 原文 holds '学而', which is not",
        ),
        ("classification", "a.csv", "text,label,split\n一,a,train\n二,b,test\n", "3: split is 'test' here"),
        ("classification", "a.jsonl", '{"text": "一", "Text": "二", "label": 1}', "1: two fields differ"),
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
        pytest.param("fspc", "cclue/data/fspc/raw.json", 25_000, marks=pytest.mark.slow),
        ("glner", "wyweb/data/tasks/glner/dev.jsonl", 2000),
        pytest.param("wywmt", "wyweb/data/tasks/wywmt/dev.tsv", 19_981, marks=pytest.mark.slow),
        ("tlc_fine", "wyweb/data/tasks/tlc/dev.tsv", 6115),
        ("cclue_ner", "cclue/data/ner/test.txt", 327),
        ("chisiec", "chisiec/data/ner/train.txt", 1746),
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


def test_what_is_not_read_is_named(tmp_path, caplog):
    caplog.set_level("INFO")
    rows = [["", "text", "label", "作者", "split"], [0, "一", "a", "李", "x"], [1, "二", "b", "", "x"]]
    write(tmp_path, "train.csv", table([*rows, ["小计", "", 100, "", ""]]))
    for name in ("dev.csv", "train_more.csv", "old/a.csv"):
        write(tmp_path, name, "text,label\n三,a\n")
    assert [example.text for example in load("classification", tmp_path, test=None).train] == ["一", "二"]
    assert "train.csv: unused fields: column 1, 作者, split\n" in caplog.text
    assert "train.csv, line 4: unused, since it is a row of totals" in caplog.text
    assert "unused files: old, train_more.csv\n" in caplog.text


def test_a_column_that_could_matter_is_left_out_on_request(tmp_path):
    path = write(tmp_path, "a.csv", "text,text2,label\n一,壹,a\n二,贰,b\n")
    assert len(load("classification task.ignore=Text2", path).train) == 2


def test_a_workbook_and_a_gbk_file_give_the_examples_of_utf8(tmp_path):
    rows = [["text", "label"], ["学而", 1], ["时习", 2]]
    (tmp_path / "gbk.csv").write_bytes(table(rows).encode("gbk"))
    clean = load("classification", write(tmp_path, "a.csv", table(rows))).test
    assert load("classification", workbook(tmp_path / "a.xlsx", data=rows)).test == clean
    assert load("classification", tmp_path / "gbk.csv", encoding="gbk").test == clean
    # A fetched set stays UTF-8 beside the user's own file.
    mixed = load("classification", tmp_path / "a.csv", test=tmp_path / "gbk.csv", encoding="gbk", **FETCHED)
    assert mixed.train == mixed.test == clean


def test_choice_takes_its_columns_from_the_task(tmp_path):
    path = write(tmp_path, "a.csv", "节选,设问,甲,乙,键\n学而,何也,一,二,B\n")
    columns = (
        "task.columns.text=节选 task.columns.pair=设问 task.columns.options=[甲,乙] task.columns.label=键"
    )
    (example,) = load(f"choice {columns}", path).test
    assert (example.text, example.query, example.options, example.gold) == ("学而", "何也", ("一", "二"), "B")


@pytest.mark.parametrize(
    "setting",
    [
        "choice task.labels=[A,B]",
        "entities task.columns.pair=b",
        "chisiec task.columns.text=a",
        "aligned task.header=a",
    ],
)
def test_a_key_that_the_reader_would_not_use_is_refused(setting):
    with pytest.raises(UserError, match="does not use"):
        task_named(setting)


def test_chid_and_ncr_are_found_under_their_published_names(tmp_path):
    question = {"Question": "何也", "Choices": ["一", "二"], "Answer": "A"}
    for part, text in (("train", "他"), ("dev", "她"), ("test", "它")):
        write(tmp_path, f"{part}_data.txt", lines([IDIOMS | {"content": f"{text}#idiom##idiom#"}] * 2))
        write(tmp_path, f"{part}_2.json", json.dumps([{"Content": text, "Questions": [question]}]))
    for name in ("chid", "ncr"):
        splits = load(name, tmp_path, test=None)
        assert (splits.train[0].text[0], splits.test[0].text[0]) == ("他", "她")


def test_an_inexact_entity_is_found_or_counted(tmp_path, caplog):
    rows = [["孔子讀論語", "孔子、《论语》"], ["孟子见梁惠王", "孟轲、梁惠王"], ["学而", "无"]]
    path = write(tmp_path, "a.csv", table([["classical_Chinese", "entity"], *rows]))
    spans = [[span[:2] for span in example.gold] for example in load("c3bench_ner", path).test]
    assert spans == [[(0, 2), (3, 5)], [(3, 6)], []]
    assert "line 3: the entity 孟轲 is not in the text, as 1 of 4 are not" in caplog.text


def test_conll_with_no_blank_lines_is_cut_between_sentences_and_never_in_a_span(shared_data, tmp_path):
    def named(examples):
        return [(e.text[start:stop], kind) for e in examples for start, stop, kind in e.gold]

    file, task = shared_data / "chisiec/data/ner/dev.txt", task_named("chisiec")
    texts = list(READERS["conll"](file, task))
    rows = [line for line in file.read_text(encoding="utf-8").split("\n") if line]
    for kept in (rows, [row for row in rows if row[0] not in "。！？" or row[2] != "O"]):
        path = write(tmp_path, "a.txt", "\n".join(kept))
        cut = list(READERS["conll"](path, task))
        assert named(cut) == named(texts) and "".join(e.text for e in cut) == "".join(row[0] for row in kept)
        assert max(len(example.text) for example in cut) < 220
    splits = load("chisiec", path, test=None)
    assert len(splits.train) > len(splits.test) > 5


def test_swapped_translations_are_refused_unless_they_are_meant(shared_data, tmp_path):
    real = (shared_data / "wyweb/data/tasks/wywmt/dev.tsv").read_text(encoding="utf-8").split("\n")[:30]
    assert load("translation", write(tmp_path, "a.tsv", "\n".join(["source\ttarget", *real]))).test
    swapped = write(tmp_path, "b.tsv", "\n".join(["target\tsource", *real]))
    with pytest.raises(UserError, match=r"b.tsv: the sources read as modern Chinese"):
        load("translation", swapped)
    assert load("translation task.into_classical=true", swapped).test
