import json
import logging
import zipfile
from string import digits

import pooch
import pytest
from opencc import OpenCC
from saved_as import tables, write

from rpgcm.hanzi import tongjiazi as tongjiazi_set
from rpgcm.hanzi.loans import Loan, load_loans, recorded_loans
from runkit.errors import UserError
from runkit.files.assets import GitHubFile

HEADER = "sentence\toriginal\n"
CLEAN = HEADER + "不亦[说]乎\t悦\n[蚤]起\t早\n"


def record(sentence, position, loan, original):
    fields = {"语料文本": sentence, "标注位置": position, "通假字字头": loan, "正字字头": original}
    return json.dumps(fields, ensure_ascii=False) + "\n"


def test_every_textbook_pair_is_in_the_tongjiazi_set(shared_data):
    simplify = OpenCC("t2s").convert
    known = set()
    for archive, member, keys in [
        ("corpus/tongjiazi_corpus.zip", "corpus.jsonl", ("通假字字头", "正字字头")),
        ("knowledge_base/tongjiazi_knowledge_base.zip", "tongjia_links.jsonl", ("通假字", "正字")),
    ]:
        with zipfile.ZipFile(shared_data / "tongjiazi" / archive) as opened:
            rows = map(json.loads, opened.read(member, pwd=tongjiazi_set.PASSWORD).splitlines())
        known |= {tuple(simplify(row[key].rstrip(digits)) for key in keys) for row in rows}
    pairs = {(simplify(loan.loan), simplify(loan.original)) for loan in load_loans("textbook")}
    assert pairs - known == set()


def test_the_textbook_list_has_pairs_on_both_sides():
    loans = load_loans("textbook")
    assert len(loans) >= 150
    assert Loan("学而时习之，不亦说乎", 8, "悦") in loans
    assert 0.08 < sum(loan.held_out for loan in loans) / len(loans) < 0.25


def test_a_pair_is_on_one_side_in_either_script_and_direction():
    traditional = OpenCC("s2t").convert
    for loan in load_loans("textbook"):
        assert Loan(loan.original, 0, loan.loan).held_out == loan.held_out
        assert Loan(traditional(loan.loan), 0, traditional(loan.original)).held_out == loan.held_out


def test_the_real_corpus(shared_data, monkeypatch):
    archive = shared_data / "tongjiazi" / tongjiazi_set.CORPUS.path
    assert pooch.file_hash(str(archive)) == tongjiazi_set.CORPUS.sha256
    monkeypatch.setattr(GitHubFile, "fetch", lambda self: archive)
    loans = load_loans("tongjiazi")
    assert len(loans) > 12_000
    assert Loan("少而理曰治，多而亂曰耗。", 10, "眊") in loans
    sides = {(loan.loan, loan.original): loan.held_out for loan in loans}
    assert sum(sides.values()) / len(sides) == pytest.approx(0.15, abs=0.02)


def test_corpus_quirks_are_read_or_counted(tmp_path, caplog):
    file = tmp_path / "corpus.jsonl"
    lines = [
        record("反而又反", "0, 3", "反2", "返1"),
        record("不亦说乎", 2, "說", "悅"),
        record("不亦说乎", "2", "說", "悅"),
        record("不亦说乎", "1, 9, -2", "说", "悦"),
        record("二人有郤", "3", "郤", "有隙"),
    ]
    file.write_text("".join(lines), encoding="utf-8")
    with caplog.at_level(logging.INFO):
        loans = load_loans(str(file))
    assert loans == [Loan("反而又反", 0, "返"), Loan("反而又反", 3, "返"), Loan("不亦说乎", 2, "悅")]
    assert "3 whose position is not at the loan character, 1 with a headword" in caplog.text
    assert "1 repeated" in caplog.text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *tables(["sentence", "original"], [["不亦[说]乎", "悦"], ["[蚤]起", "早"]]),
        ("comments.tsv", f"# mine\n{CLEAN}# 吾十[有]五\t又\n"),
        ("brackets.tsv", CLEAN.replace("[", "【").replace("]", "】")),
    ],
    ids=lambda value: value[:18],
)
def test_a_list_reads_the_same_however_it_was_saved(tmp_path, name, text):
    file = write(tmp_path, name, text)
    assert load_loans(str(file)) == [Loan("不亦说乎", 2, "悦"), Loan("蚤起", 0, "早")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", "不亦[说]乎\t悦\n", ", line 1: expected a header"),
        ("a.tsv", HEADER, ": holds no usable loans"),
        ("a.tsv", HEADER + "\n不亦说乎\t悦\n", ", line 3: mark one Han character"),
        ("a.tsv", HEADER + "不[亦][说]乎\t悦\n", ", line 2: mark one Han character"),
        ("a.tsv", HEADER + "不亦[说]乎\t喜悦\n", ", line 2: the original must be one Han character"),
        ("a.tsv", HEADER + "不亦[说]乎\t说\n", ", line 2: 说 is given as its own original"),
        ("a.tsv", CLEAN.encode("gbk"), ", line 2: not UTF-8"),
        ("a.jsonl", "{}\n", ", line 1: no field sentence"),
        ("a.jsonl", "\n{,}\n", ", line 2: broken JSON"),
        ("a.jsonl", record("不亦说乎", "二", "说", "悦"), ", line 1: 标注位置 must be a number"),
        ("a.zip", "text", ": cannot be unpacked"),
        ("a.tsv", None, ": no such file"),
    ],
)
def test_bad_input_is_one_line_naming_the_place(tmp_path, name, content, message):
    file = tmp_path / name
    if content is not None:
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(UserError) as caught:
        load_loans(str(file))
    assert str(caught.value).startswith(f"{file}{message}")
    assert "\n" not in str(caught.value)


def test_a_newer_releases_record_of_loans_is_refused(tmp_path):
    (tmp_path / "loans.json").write_text('{"format_version": 2, "sentences": []}')
    with pytest.raises(UserError, match=r"loans\.json.*format version 2 needs a newer release"):
        recorded_loans(tmp_path)
