import gzip
import io
import json
import re

import pyarrow
import pyarrow.parquet
import pytest
from saved_as import workbook

from rpgcm.pretrain.corpus import readers
from rpgcm_cli.config import load_config
from rpgcm_cli.training.plan import corpus_spec
from runkit.errors import UserError

LINES = ["学而时习之，不亦说乎？", "有朋自远方来，不亦乐乎？"]
TEXT = "".join(LINES)
RECORD = json.dumps({"text": "\n".join(LINES)}, ensure_ascii=False)


def parquet(**columns):
    buffer = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), buffer)
    return buffer.getvalue()


GOOD = {
    "a.txt": "\n".join(LINES),
    "bom-crlf.TXT": "\ufeff" + "\r\n\r\n".join(LINES) + "\r\n",
    "cr.txt": "\r".join(LINES),
    "a.Txt.GZ": gzip.compress(TEXT.encode()),
    "a.jsonl": f'\ufeff\r\n{RECORD}\r  \r{{"text": null}}\n',
    "a.jsonl.gz": gzip.compress(RECORD.encode()),
    "object.json": "\ufeff" + RECORD,
    "lines.json": f'{RECORD}\n{{"text": ""}}\n',
    "array.jsonl": json.dumps([{"text": LINES}, {"text": float("nan")}], indent=1),
    "array.json": json.dumps([{"text": LINES}], indent=1),
    "strings.json.gz": gzip.compress(json.dumps([TEXT]).encode()),
    "a.csv": f'My texts\nID,Text\n1,"{LINES[0]}\n{LINES[1]}"\n2,\n',
    "json.txt": RECORD,
    "a.PARQUET": parquet(id=[1, 2], text=[TEXT, None]),
}
BAD = {
    "gbk.txt": (b"\n\n" + TEXT.encode("gbk"), "line 3: not UTF-8"),
    "utf16.txt": (TEXT.encode("utf-16"), "line 1: not UTF-8"),
    "broken.jsonl": (f'{RECORD}\n\n{{"text": "子\n{RECORD}', "line 3: broken JSON"),
    "broken.json": (f"[\n{RECORD}\n{RECORD}]", "line 3: broken JSON"),
    "field.jsonl": (f'{RECORD}\n{{"body": "子"}}', "line 2: no field 'text' (found 'body')"),
    "number.json": ('[{"text": 3}]', "item 1, field 'text': expected a string"),
    "deep.jsonl": (f'{RECORD}\n{{"text": {"[" * 5000}', "line 2: JSON nested more than 100 deep"),
    "field.parquet": (parquet(body=[TEXT]), "no field 'text' (found 'body')"),
    "cut.parquet": (parquet(text=[TEXT])[:-9], "broken Parquet"),
    "cut.txt.gz": (gzip.compress(TEXT.encode())[:-9], "cannot be unpacked"),
    "plain.txt.gz": (TEXT, "cannot be unpacked"),
    "empty.txt": ("", "holds no Chinese text"),
    "latin.txt": ("no Han here", "holds no Chinese text"),
    "garbled.txt": (TEXT.encode("gbk").decode(errors="replace"), "but what is garbled"),
    "a.csv": (f"id,body\n1,{TEXT}", "expected a header with text"),
    "a.pdf": (TEXT, "found no file"),
}


@pytest.mark.parametrize("name", GOOD)
def test_every_format_gives_the_same_document(name, write, prepare, stored):
    assert stored(prepare(write(name, GOOD[name]))) == [TEXT]


@pytest.mark.parametrize("name", BAD)
def test_bad_input_is_one_line_and_leaves_no_cache(name, write, prepare, cache_folder):
    content, cause = BAD[name]
    with pytest.raises(UserError, match=f"{re.escape(name)}.*{re.escape(cause)}") as error:
        prepare(write(name, content))
    assert "\n" not in str(error.value)
    assert not [path for path in cache_folder.glob("corpora/*") if path.is_dir()]


def test_a_records_lines_have_the_limit_of_a_files(write, prepare, stored, monkeypatch):
    monkeypatch.setattr(readers, "MAX_LINE", len(LINES[1]))
    assert stored(prepare(write("a.parquet", parquet(text=["\n".join(LINES)])))) == [TEXT]
    with pytest.raises(UserError, match="row 1, field 'text': a line of over 12 characters"):
        prepare(write("b.parquet", parquet(text=[TEXT])))


def test_missing_and_empty_folders(tmp_path, prepare):
    with pytest.raises(UserError, match="texts: no such file or folder"):
        prepare(tmp_path / "texts")
    (tmp_path / "texts").mkdir()
    with pytest.raises(UserError, match="texts: found no file"):
        prepare(tmp_path / "texts")


def test_hidden_files_are_ignored_and_other_formats_reported(tmp_path, write, prepare, stored, caplog):
    for name in ["deep/a.txt", "._a.txt", ".git/b.txt", "c.docx", "d.DOCX"]:
        write(f"texts/{name}", TEXT if name == "deep/a.txt" else b"\xff")
    (tmp_path / "texts/deep/loop").symlink_to(tmp_path / "texts")
    corpus = prepare(tmp_path / "texts", deduplicate="none")
    assert stored(corpus) == [TEXT]
    assert corpus.stats["unsupported_files"] == {".docx": 2}
    assert "c.docx" in caplog.text


def test_whatever_is_not_read_is_named(tmp_path, write, prepare, stored, caplog):
    caplog.set_level("INFO")
    write("texts/a.jsonl", json.dumps({"text": LINES[0], "author": "孔子"}))
    write("texts/catalogue.csv", "file,title\na.jsonl,论语")
    write("texts/left/b.txt", "子曰")
    workbook(tmp_path / "texts/b.xlsx", poems=[["Title", "Text"], ["学而", LINES[1]]], notes=[["备注"]])
    source = {"path": tmp_path / "texts", "category": "text", "include": ["*.jsonl", "*.csv", "*.xlsx"]}
    assert stored(prepare(sources={"a": source})) == LINES
    for unused in (
        "can add: author, title",
        "texts/catalogue.csv",
        "leaves them out: left/b.txt",
        "sheets: notes",
    ):
        assert unused in caplog.text


def test_the_encoding_is_the_one_that_is_named(write, prepare, stored):
    path = write("a.txt", TEXT.encode("gbk"))
    assert stored(prepare(path, encoding="gb18030")) == [TEXT]
    for overrides in (["encoding=gb18030"], ["data.encoding=gb18030"]):
        assert corpus_spec(load_config(["experiment=rpgcm_tiny", *overrides])).encoding == "gb18030"


def test_nested_records_with_several_fields(write, prepare, stored):
    book = {"parts": [{"poems": [{"title": "学而", "body": LINES}, {"title": "为政", "body": ["思无邪。"]}]}]}
    source = {"path": write("a.json", json.dumps(book)), "records": "parts.poems", "category": "text"}
    corpus = prepare(sources={"a": source}, text_field=["title", "body"])
    assert stored(corpus) == ["学而" + TEXT, "为政思无邪。"]


def test_mandoku_keeps_text_and_commentary_apart_and_counts_the_rest(write, prepare, stored, caplog):
    caplog.set_level("INFO")
    lines = [
        "\ufeff# -*- mode: mandoku-view; -*-",
        "#+TITLE: 荀子",
        "** 1 勸學",
        "<pb:KR3a0002_SBCK_001-1a>¶",
        "1.1青取之於¶",
        "藍(過其/本性)¶",
        "# src: 注",
        "(也/矣)而&KR0628;於藍<pb:KR3a0002_SBCK_001-1b>¶",
    ]
    path = write("a.txt", "\r\n".join(lines))
    assert stored(prepare(path)) == ["青取之於藍而〓於藍", "過其本性也矣"]
    bare = prepare(path, commentary=False)
    assert stored(bare) == ["青取之於藍而〓於藍"]
    removed = bare.stats["removed_characters"]
    assert removed == {"commentary": 6, "headings": 2, "markup": len("".join(lines)) - 9 - 6 - 2}
    assert re.search(r"removed: commentary +6 characters", caplog.text)


def test_no_markup_is_left_of_real_mandoku_files(shared_data, prepare, stored):
    include = ["*_001.txt", "*_201.txt"]
    text = "".join(
        stored(
            prepare(sources={"a": {"path": shared_data / "kanripo", "include": include, "category": "text"}})
        )
    )
    assert "學而時習之，不亦說乎？" in text
    assert "青取之於藍而青於藍冰水爲之而寒於水木直中繩" in text
    assert "過其本性也以喻學則才" in text
    assert not re.findall(r"[¶#*<>&|()/A-Za-z]|\d\.\d", text)
