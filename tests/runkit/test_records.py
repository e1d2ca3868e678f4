import json
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from saved_as import table, tables, write

from runkit.errors import UserError
from runkit.records import data_files, read_json, read_records

ROWS = [['子曰："学, 而; 时习之"', "儒"], ["道可道|非常道", "道"], ["=1+1 ${x} {0}", "1"]]


def read(path, order=()):
    return [[row.text("text"), row.text("label")] for row in read_records(path, ["text", "label"], order)]


@pytest.mark.parametrize(("name", "text"), list(tables(["text", "label"], ROWS)), ids=lambda v: v[:18])
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, name, text):
    assert read(write(tmp_path, name, text)) == ROWS


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize("header", [[], [["Text", "Label"]]])
def test_a_table_that_needs_no_header_may_have_one(tmp_path, separator, header):
    rows = [["学而时习之，不亦说乎", "儒"], ['"道"可道', "道"]]
    assert read(write(tmp_path, "a.tsv", table(header + rows, separator)), ["text", "label"]) == rows


def test_a_stray_quote_between_tabs_is_text_and_swallows_no_row(tmp_path):
    path = write(tmp_path, "a.tsv", '儒\t"子曰\n道\t道可道"\n')
    assert read(path, ["label", "text"]) == [['"子曰', "儒"], ['道可道"', "道"]]


def test_spaces_after_commas_are_dropped_only_where_the_header_has_them(tmp_path):
    assert read(write(tmp_path, "a.csv", 'label, text\n儒, "学, 而"\n')) == [["学, 而", "儒"]]
    (row,) = read_records(write(tmp_path, "a.csv", "label,text\n儒, 学\n"), ["text"])
    assert row.text("text", strip=False) == " 学"


def test_a_row_knows_its_first_line(tmp_path):
    path = write(tmp_path, "a.csv", 'title\ntext,label\n"一\n二",x\n\n三,y\n')
    assert [row.place for row in read_records(path, ["text"])] == [f"{path}, line 3", f"{path}, line 6"]
    path = write(tmp_path, "a.json", json.dumps([{"a": 1, "b": 2}, {"a": 3}], indent=1))
    assert [place for place, _ in read_json(path)] == [f"{path}, line 2", f"{path}, line 6"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "text,label\n一,x\n二\n", "line 3: 1 cell"),
        ("a.csv", "text,label\n一,二,x\n", "line 2: 3 cell.*quotes"),
        ("a.tsv", "text\tlabel\n一\t二\tx\n", "line 2: 3 cell"),
        ("a.csv", 'text,label\n一,x\n"二,y\n三,z\n', "line 3: a quote is unclosed"),
        ("a.csv", "text,label\n一,\n", "line 2: label is empty"),
        ("a.csv", "\nsentence,label\n一,x\n", "line 2: expected a header with text, label"),
        ("a.csv", "", "line 1: expected a header"),
        ("a.csv", "text,label,Text\n", "line 1: two columns are named text"),
        ("a.jsonl", '{"text": "一", "label": 1}\n{"text": "二"}', "line 2: no field label"),
        ("a.jsonl", '{"text": "一", "label": NaN}', "line 1: label is empty"),
        ("a.jsonl", '{"text": ["一"], "label": 1}', "line 1: text must be text"),
        ("a.jsonl", '{"text": "\\ud840", "label": 1}', "line 1: text holds half of a character"),
        ("a.jsonl", '{"text": "一", "label": 1}\n\n{"text": ', "line 3: broken JSON"),
        ("a.json", '[{"text": "一", "label": 1}\n', "line 2: broken JSON"),
        ("a.json", '[{"text": "一", "label": 1}]\n[]', "line 2: broken JSON"),
        ("a.json", "[\n1]", "line 2: expected an object"),
        ("a.json", '[{"text": "一", "label": 1}, {"text": "二"}]', "line 1, item 2: no field label"),
    ],
)
def test_a_bad_row_is_named_by_its_file_and_line(tmp_path, name, text, message):
    with pytest.raises(UserError, match=f"{name}, {message}"):
        read(write(tmp_path, name, text))


@pytest.mark.parametrize(("encoding", "line"), [("gbk", 2), ("utf-16", 1)])
def test_another_encoding_is_refused(tmp_path, encoding, line):
    (tmp_path / "a.csv").write_bytes("text,label\n子曰,x\n".encode(encoding))
    with pytest.raises(UserError, match=f"line {line}: not UTF-8"):
        read(tmp_path / "a.csv")


def test_an_archive_is_read_as_the_file_that_it_holds(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.json", json.dumps({"text": "学", "label": "儒"}))
    assert read(tmp_path / "a.zip") == [["学", "儒"]]


def test_a_workbook_is_refused_as_one(tmp_path):
    with pytest.raises(UserError, match="is a workbook: save the sheet as CSV"):
        read(write(tmp_path, "a.XLSX", "PK"))


def test_a_folders_data_files_are_those_that_a_person_put_there(tmp_path):
    for name in ["b.CSV", "a.json", "._a.json", "~$b.csv", "README.txt", "c.json/d.json", "e.png"]:
        write(tmp_path, name, "")
    assert [file.name for file in data_files(tmp_path)] == ["a.json", "b.CSV"]


@given(st.text('学,;\t"\n {}[]:1', max_size=30), st.sampled_from(["csv", "tsv", "json"]), st.booleans())
def test_any_content_is_read_or_refused_with_its_line(tmp_path_factory, text, suffix, header):
    path = write(tmp_path_factory.getbasetemp(), f"fuzz.{suffix}", "text,label\n" * header + text)
    try:
        assert all(text and label for text, label in read(path))
    except UserError as error:
        assert str(error).startswith(f"{path}, line ")
