import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pretend import pretend
from saved_as import any_text, tables, write

from closeread.passages import sentences
from closeread.questions import Question
from closeread.sources import read_questions
from closeread.virtual.clauses import AmrClauses, ClauseFile, PunctuationClauses, WholeOptions
from closeread.virtual.dictionary import Dictionary
from closeread.virtual.evidence import Curator
from closeread.virtual.nearest import Nearest
from closeread.virtual.polarity import asks_for_the_wrong_one
from closeread.virtual.retrieval import Retriever
from runkit.errors import UserError

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
PAIR = Question(
    "7",
    "问",
    ("曹操擒获吕布，随后招募臧霸。", "臧霸藏匿"),
    "A",
    "布为操所擒。霸藏匿。操募得之。",
    place="q, line 2",
)


@pytest.fixture(scope="module")
def crisis(shared_data):
    return read_questions(shared_data / "crisis/data/evidence_extraction_1_3.csv")


def embed(texts):
    vectors = np.array(
        [np.random.default_rng(list(text.encode())).normal(size=8) for text in texts], np.float32
    )
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


texts = st.lists(st.text("之乎者也曹操，", min_size=1, max_size=6), min_size=1, max_size=6)


@seeded
@given(texts, texts)
def test_distances_are_euclidean_on_unit_vectors_and_mix_as_cosines(parts, queries):
    def cosines(overlap, queries=queries):
        found = Retriever(embed, overlap).search(parts, queries, 99)
        assert all(hits == sorted(hits, key=lambda hit: hit.distance) for hits in found)
        return np.array([[1 - distance**2 / 2 for _, distance in sorted(hits)] for hits in found])

    assert cosines(0) == pytest.approx(embed(queries) @ embed(parts).T, abs=1e-4)
    assert cosines(0.25) == pytest.approx(0.75 * cosines(0) + 0.25 * cosines(1), abs=1e-4)
    assert cosines(1)[:1] == pytest.approx(cosines(1, queries[:1]), abs=1e-4)


def test_a_rare_character_counts_for_more_and_script_for_nothing():
    parts = ["太祖之兵也。", "太祖之将也。", "太祖之马也。", "韩当为先锋。"]
    found = Retriever(None, 1).search(parts, ["太祖派韓當", "韓當為先鋒", "？"], 1)
    assert [hit.position for [hit] in found[:2]] == [3, 3]
    assert [hit.distance for [hit] in found[1:]] == pytest.approx([0, 2**0.5], abs=1e-3)


def test_the_threshold_drops_and_counts_but_leaves_every_option_something(crisis):
    sample = crisis[:20]
    strict, free = Nearest(Retriever(None, 1), max_distance=0.0), Nearest(Retriever(None, 1))
    for question, clauses in zip(sample, PunctuationClauses().split(sample), strict=True):
        pairs = zip(*(finder.find(question, clauses) for finder in (strict, free)), strict=True)
        for kept, everything in pairs:
            assert kept.quotes == [min(everything.quotes, key=lambda quote: quote.distance)]
            assert all(len(clause.quotes) == 2 for clause in everything.clauses)
            assert all(q.text == sentences(getattr(question, q.side))[q.position] for q in everything.quotes)
    assert free.counts["filtered"] == 0 and strict.counts["filtered"] > 0.8 * strict.counts["found"]


@pytest.mark.parametrize(("literary", "translated"), [(0, 3), (2, 0), (0, 0)])
def test_each_side_gives_as_many_sentences_as_asked(crisis, literary, translated):
    [clauses] = WholeOptions().split(crisis[:1])
    for option in Nearest(Retriever(None, 1), literary, translated).find(crisis[0], clauses):
        assert [quote.side for quote in option.quotes] == ["passage"] * literary + [
            "translation"
        ] * translated
        assert not option.clauses


@seeded
@given(st.text("甲乙丙丁，。；“”《》（ \n", max_size=60))
def test_punctuation_clauses_lose_no_word(option):
    [[clauses]] = PunctuationClauses().split([Question("", "", (option,), "A")])
    assert clauses and re.findall(r"\w", "".join(clauses)) == re.findall(r"\w", option)


def test_openers_tails_and_quotations_stay_with_their_clause():
    option = "在对策中，吕陶提出三点看法；他说“不惑理财之说，不间老成之谋”，"
    option += "触怒了掌权的王安石，被贬。此后他不再议论朝政"
    assert PunctuationClauses().split([Question("", "", (option,), "A")]) == [
        [
            [
                "在对策中，吕陶提出三点看法",
                "他说“不惑理财之说，不间老成之谋”",
                "触怒了掌权的王安石，被贬。",
                "此后他不再议论朝政",
            ]
        ]
    ]


def test_the_authors_clauses_and_dictionary_are_read(crisis, shared_data, caplog):
    split = ClauseFile(shared_data / "crisis/Two-Stage-CAMRP/test_A/amr_clauses.txt").split(crisis)
    assert "share few" not in caplog.text
    assert sum(map(len, split)) == 1768 and all(clauses for question in split for clauses in question)
    dictionary = Dictionary(shared_data / "crisis/acrc_word_segmentation/high_freq_annotations.csv")
    notes = Curator(Nearest(Retriever(None, 1)), dictionary).curate(crisis[0], split[0]).notes
    assert 2 <= len(notes) <= 8 and all(word in crisis[0].passage for word in notes) and "之" not in notes


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (ClauseFile, "key,clauses,出处\n7_A,[],史记\n"),
        (Dictionary, "词,释义,出处\n兵,,\n卒,士兵,史记\n"),
    ],
)
def test_a_column_that_is_not_read_is_named(tmp_path, caplog, read, text):
    caplog.set_level("INFO")
    read(write(tmp_path, "a.csv", text))
    assert "unused fields: 出处\n" in caplog.text


@pytest.mark.parametrize("word", ["**藏匿**", "<b>藏匿</b>", "藏匿 cángnì", "藏匿" * 5])
def test_a_dictionary_word_that_no_sentence_would_have_is_named(tmp_path, caplog, word):
    Dictionary(write(tmp_path, "d.csv", f"word,annotation\n募,招求\n{word},躲起来\n"))
    assert "1 word(s) have markup" in caplog.text and repr(word) in caplog.text


def test_a_clause_file_however_saved(tmp_path):
    rows = [["7_A_1", "['曹操擒获吕布', '曹操招募臧霸']"], ["7_b", "[]"]]
    headless = ((f"{name}.txt", text) for name, text in any_text("".join("\t".join(r) + "\n" for r in rows)))
    for name, text in (*tables(["key", "clauses"], rows), *headless):
        assert ClauseFile(write(tmp_path, name, text)).split([PAIR]) == [
            [["曹操擒获吕布", "曹操招募臧霸"], ["臧霸藏匿"]]
        ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("7_A\t['甲']\n7_B\t__import__('os')\n", "line 2: the clauses must be a list"),
        ("7_A\t" + "[" * 5000, "line 1: the clauses must be a list"),
        ("7_A\t['甲' '乙']\n", "line 1: a comma is missing"),
        ("key\tclauses\n", "holds no clauses"),
        ("7\t['甲']\n", "line 1: the key must be"),
        ("7_A\t['甲']\n7_A\t['乙']\n", "line 2: 7_A has other clauses"),
        ("7_A\t['甲']\n", "has no row 7_B, for q, line 2"),
    ],
)
def test_a_bad_clause_file_names_the_line(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        ClauseFile(write(tmp_path, "c.txt", text)).split([PAIR])


def test_a_clause_file_for_other_questions_is_refused(tmp_path):
    clauses = ClauseFile(write(tmp_path, "c.txt", "7_A\t['王戎七岁']\n7_B\t['臧霸藏了起来', '臧霸藏匿']\n"))
    with pytest.raises(UserError, match=r"is for other questions.* such as option A of q, line 2"):
        clauses.split([replace(PAIR, id="7.0")])  # as pandas may save it
    with pytest.raises(UserError, match="q, line 2: has no id"):
        clauses.split([replace(PAIR, id="")])


def test_the_llm_words_triples_as_clauses_and_a_failure_keeps_the_option_whole(tmp_path, caplog):
    rows = ["句子编号 节点编号1 概念1 同指节点1 关系 关系编号 关系对齐词 节点编号2 概念2 同指节点2"]
    rows += ["sid nid1 concept1 coref1 rel rid ralign nid2 concept2 coref2", ""]
    rows += ["5 x2 擒获-01 - :arg0 - - x1 曹操 -", "", "4 x2 藏匿-01 - :arg0 - - x1 臧霸 -"]
    triples = write(tmp_path, "a.camr_tuple", "\n".join(rows).replace(" ", "\t"))
    parsed = write(tmp_path, "s.txt", "4.0\t臧霸 藏匿\n5\t曹操 擒获 吕布 ， 随后 招募 臧霸 。\n")
    llm = pretend(
        lambda prompt: '{"clauses": ["甲", "乙"]}' if "(x2/擒获-01 :arg0 x1/曹操)" in prompt else "好"
    )
    assert AmrClauses(triples, parsed, llm).split([PAIR]) == [[["甲", "乙"], ["臧霸藏匿"]]]
    assert "1 of 2 options stay whole" in caplog.text
    with pytest.raises(UserError, match="no triples for option B of q, line 2"):
        AmrClauses(triples, write(tmp_path, "t.txt", "5\t曹操擒获吕布，随后招募臧霸\n"), llm).split([PAIR])


def test_notes_go_to_the_rarest_and_longest_words_however_the_dictionary_is_saved(tmp_path):
    rows = [
        ["之", "代词"],
        ["藏", "隐藏"],
        ["藏匿", "躲起来"],
        ["募", "招求"],
        ["募", "征集"],
        ["得", "获得"],
    ]
    for name, text in tables(["word", "annotation"], rows):
        notes = Dictionary(write(tmp_path, name, text)).notes("霸藏匿，操募得之", 3)
        assert notes == {"藏匿": "躲起来", "募": "招求；征集"}
    traditional = Dictionary(write(tmp_path, "t.csv", "word,annotation\n迁谪,贬官\n為,做\n"))
    assert traditional.notes("為之遷謫", 3) == {"迁谪": "贬官"}
    (tmp_path / "gbk.csv").write_bytes("词,释义\n募,招求\n".encode("gbk"))
    assert Dictionary(tmp_path / "gbk.csv", "gb18030").notes("操募得之", 1) == {"募": "招求"}
    with pytest.raises(UserError, match="cannot be read"):
        Dictionary(Path("absent.csv"))


@pytest.mark.parametrize(
    ("stem", "wrong"),
    [
        ("下列对原文的概括和分析，不正确的一项是（ ）（3分）", True),
        ("下列對文意的理解，有誤的一項是", True),
        ("下列说法与原文不 符的是？", True),
        ("下列诗句跟重阳节无关的一项是", True),
        ("文中没有提到的是", True),
        ("下列哪一项是错误的？（3分）", True),
        ("下列哪一项不正确？请选择。", True),
        ("下列句子不含通假字的一项是", True),
        ("Which of these is NOT supported by the text?", True),
        ("The report was false. Why did he not leave?", False),
        ("下列理解正确的一项是", False),
        ("下列分析没有错误的一项是", False),
        ("对“不能治其国”的理解，正确的一项是", False),
        ("他的做法并不恰当。下列分析正确的一项是", False),
        ("下列对张某不同时期经历的概括，正确的一项是", False),
        ("作者不愿做官的原因是", False),
    ],
)
def test_polarity(stem, wrong):
    assert asks_for_the_wrong_one(stem) == wrong
