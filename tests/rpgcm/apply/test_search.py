import json
import os
import shutil
import sys

import pytest
from saved_as import write
from woodblock import WOODBLOCK

from rpgcm.apply import search
from rpgcm.apply.search import Index, build_index
from rpgcm.books import read_string
from runkit.errors import UserError


@pytest.fixture(scope="module")
def index(paragraphs, tmp_path_factory):
    path = tmp_path_factory.mktemp("index") / "书?.index"
    mencius = "\n".join(text for text, book in paragraphs if book == "孟子")
    build_index(path, [("論語.txt", read_string(WOODBLOCK)), ("孟子.txt", read_string(mencius))])
    return Index(path)


@pytest.mark.parametrize("query", ["其为人也孝", "其為人也，孝", "其爲⼈也孝"])
def test_wording_is_found_in_any_script_and_across_lines(index, query):
    [match] = index.exact(query)
    assert match[:4] == ("論語.txt", "KR1h0004_WYG_001-1a", 8, "text")
    assert match.text == "其爲人也孝" and match.after.startswith("&KR0628;而")


def test_a_match_crosses_a_note_and_a_page_and_is_found_in_notes(index):
    assert [match.line for match in index.exact("不亦说乎？有朋")] == [6]
    assert [match.line for match in index.exact("孔子曰：巧言")] == [9]
    assert [(m.kind, m.line) for m in index.exact("不亦乐乎")] == [("text", 7), ("commentary", 7)]


def test_a_misquotation_finds_its_source(index):
    query = "道千乘国，敬事有信，节用爱人"
    assert not list(index.exact(query))
    best, second = index.similar(query, 2)
    assert (best.file, best.line, best.by) == ("論語.txt", 13, "wording") and best.score > second.score
    assert index.similar('"OR" NEAR( 龘*', 3) == []


def test_vectors_propose_what_shares_no_wording(small_bert, paragraphs, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "_EMBEDDED_AT_ONCE", 7)
    monkeypatch.setattr(search, "_PROPOSED", 3)
    encoder = shutil.copytree(small_bert, tmp_path / "encoder")
    texts = [text[:40] for text, _ in paragraphs[:30]]
    texts.insert(17, "天地玄黃宇宙洪荒")
    build_index(tmp_path / "index", [("a", read_string("\n\n".join(texts)))], str(encoder))
    query = "荒洪宙宇黄玄地天"
    assert Index(tmp_path / "index").similar(query, 1, "wording") == []
    [match] = Index(tmp_path / "index").similar(query, 1)
    assert (match.text, match.line, match.by) == (texts[17], 35, "meaning") and match.score > 0.9
    moved = encoder.rename(tmp_path / "moved")
    with pytest.raises(UserError, match="name its folder with --encoder"):
        Index(tmp_path / "index").similar(query, 1)
    assert Index(tmp_path / "index", encoder=str(moved)).similar(query, 1) == [match]
    os.truncate(moved.rename(encoder) / "model.safetensors", 8)
    with pytest.raises(UserError, match="has changed since"):
        Index(tmp_path / "index").similar(query, 1)


def test_the_command(tmp_path, command):
    book, path = write(tmp_path, "論語.txt", WOODBLOCK), tmp_path / "index"
    command("search", "index", book, "-o", path)
    first = command("search", "find", path, "巧言令色").decode().split("\n")[0].split("\t")
    assert (
        first[:4] == ["論語.txt:11", "KR1h0004_WYG_001-1b", "text", "exact"]
        and "曰【巧言令色】鮮" in first[4]
    )
    assert json.loads(command("search", "find", path, "节用爱人", "--json", "-n", 1))["by"] == "wording"
    for arguments, cause in [
        ([book, "子曰"], "not an index"),
        ([tmp_path / "none", "子曰"], "not an index"),
        ([path, "，。"], "a query needs 1 to"),
        ([path, "仁义", "--by", "meaning"], "has no vectors"),
    ]:
        with pytest.raises(SystemExit, match=cause):
            command("search", "find", *arguments)


def test_an_index_replaces_only_an_index_and_takes_any_file_name(tmp_path, command):
    other = write(tmp_path, "孟子.txt", "孟子見梁惠王")
    book = write(tmp_path, os.fsdecode("论语.txt".encode("gbk")), WOODBLOCK)
    with pytest.raises(SystemExit, match="would be written over"):
        command("search", "index", "-o", other, book)
    assert other.read_text(encoding="utf-8") == "孟子見梁惠王"
    (link := tmp_path / "link").symlink_to(path := tmp_path / "index")
    command("search", "index", other, "-o", path)
    command("search", "index", book, "-o", link)
    assert [match.file for match in Index(path).exact("巧言")] == [r"\xc2\xdb\xd3\xef.txt"]


def test_exact_matches_are_printed_without_the_retrievers_extra(index, command, monkeypatch, capsysbinary):
    monkeypatch.delitem(sys.modules, "closeread.virtual.retrieval", raising=False)
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(SystemExit, match="faiss is not installed"):
        command("search", "find", index.path, "其为人也孝")
    assert "【其爲人也孝】" in capsysbinary.readouterr().out.decode()
