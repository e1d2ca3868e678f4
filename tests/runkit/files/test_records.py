import json
import zipfile

import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st
from saved_as import table, tables, workbook, write

from runkit.errors import UserError
from runkit.files.records import data_files, read_json, read_records

ROWS = [['子曰："学, 而; 时习之"', "儒"], ["道可道|非常道", "道"], ["=1+1 ${x} {0}", "1"]]


def read(path, order=(), encoding="utf-8"):
    rows = read_records(path, ["text", "label"], order, encoding=encoding)
    return [[row.text("text"), row.text("label")] for row in rows]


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
    assert [place for place, _ in read_json(path)] == [f"{path}, item 1", f"{path}, item 2"]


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
        ("a.json", '[{"text": "一", "label": 1}\n', "line 1: broken JSON"),
        ("a.json", '[{"text": "一", "label": 1}]\n[]', "line 2: broken JSON"),
        ("a.json", "[\n1]", "item 1: expected an object"),
        ("a.json", '[{"text": "一", "label": 1}, {"text": "二"}]', "item 2: no field label"),
    ],
)
def test_a_bad_row_is_named_by_its_file_and_line(tmp_path, name, text, message):
    with pytest.raises(UserError, match=f"{name}, {message}"):
        read(write(tmp_path, name, text))


@pytest.mark.parametrize(("encoding", "line"), [("gbk", 2), ("utf-16", 1)])
@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", "text,label\r\n子曰,x\r\n"), ("a.json", '[\n{"text": "子曰", "label": "x"}]')],
)
def test_another_encoding_is_read_only_when_it_is_named(tmp_path, encoding, line, name, text):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read(tmp_path / name, encoding=encoding) == [["子曰", "x"]]
    with pytest.raises(UserError, match=f"line {line}: not UTF-8.*encoding=gb18030"):
        read(tmp_path / name)


@pytest.mark.parametrize("encoding", ["gbk", "utf-16"])
def test_a_file_that_is_not_in_the_named_encoding_is_refused(tmp_path, encoding):
    with pytest.raises(UserError, match=f"not {encoding.upper()}"):
        read(write(tmp_path, "a.csv", "text,label\n学而时,x\n"), encoding=encoding)


def test_an_archive_is_read_as_the_file_that_it_holds(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.json", json.dumps({"text": "学", "label": "儒"}))
    assert read(tmp_path / "a.zip") == [["学", "儒"]]


def test_a_workbook_gives_its_table_and_names_its_other_sheets(tmp_path, caplog):
    caplog.set_level("INFO")
    rows = [["My labels"], [], [None, "Text", "label"], [None, "学\n而", 1], [], [None, "道", "#N/A"]]
    path = workbook(tmp_path / "a.XLSX", ["A1:C1"], notes=[["draft"]], empty=[], data=rows)
    assert read(path) == [["学\n而", "1"], ["道", "#N/A"]]
    assert next(read_records(path, ["text"])).place == f"{path}, sheet data, row 4"
    assert "unused sheets: notes\n" in caplog.text and "above the header: 'My labels'" in caplog.text


def test_a_merged_cell_counts_in_each_of_its_rows(tmp_path):
    path = workbook(tmp_path / "a.xlsx", ["B1:B2"], data=[["学", "儒"], ["习"], ["道", "道"]])
    assert read(path, ["text", "label"]) == [["学", "儒"], ["习", "儒"], ["道", "道"]]


@pytest.mark.parametrize(
    ("sheets", "message"),
    [
        ({"train": [["text", "label"]], "test": [["text", "label"]]}, "the sheets train, test each hold"),
        ({"a": [[], ["原文", "label"]]}, "sheet a, row 2: expected a header with text, label"),
        ({"a": [["text", "label"], ["学", "儒", "道"]]}, "row 2: 3 cell.*name each column"),
        ({"a": []}, "every sheet is empty"),
        ({"a": [["text"], *[[]] * 2000, {"XFD": 1}]}, "the limit is 20,000,000 cells"),
    ],
)
def test_a_workbook_that_is_ambiguous_or_too_large_is_refused(tmp_path, sheets, message):
    with pytest.raises(UserError, match=message):
        read(workbook(tmp_path / "a.xlsx", **sheets))


@pytest.mark.parametrize("name", ["a.xlsx", "a.xls", "a.parquet"])
def test_a_file_that_is_not_what_its_suffix_says_is_refused(tmp_path, name):
    with pytest.raises(UserError, match=f"{name}: (cannot be read as a workbook|broken Parquet)"):
        read(write(tmp_path, name, "text,label"))


def test_parquet_and_json_lines_in_a_txt_file_are_records_too(tmp_path):
    record = {"text": "学", "label": "儒"}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([record]), tmp_path / "a.parquet")
    assert (
        read(tmp_path / "a.parquet") == read(write(tmp_path, "a.txt", json.dumps(record))) == [["学", "儒"]]
    )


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
        assert str(error).startswith((f"{path}, line ", f"{path}, item "))
