from collections import Counter
from dataclasses import replace

import pytest
from reading_questions import STEM, made_up

from closeread.crisis.selection import UNWANTED, tidy, why_not
from closeread.sources import read_questions

LISTS = ("①②", "①③", "②③", "③")
GLOSSES = ("除：授官", "迁：调任", "寻：不久", "会：恰逢")


@pytest.mark.parametrize(
    "stem",
    [
        f"12．{STEM}（3分）（   ）",
        f"小题2:{STEM} D",
        f"（3）{STEM}〔3分〕A",
        f"{STEM}（ B ）",
        f"{STEM}答案：C",
    ],
)
def test_a_stem_loses_its_number_score_and_answer(stem):
    assert tidy(made_up(0, stem=stem)).stem == STEM


def test_only_labels_are_taken_from_options():
    labelled = ("A幼孤", "、少贫", "C。①④", "D 及长[来源:某网]")
    assert tidy(made_up(0, options=labelled)).options == ("幼孤", "少贫", "①④", "及长")
    meant = made_up(0, stem="3年后，他读了文段B", options=("A和B都对", "A项有误", "C、D两项", "DNA"))
    assert tidy(meant) == meant


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({}, None),
        ({"stem": "下列对文中相关内容的解说，不正确的一项是"}, None),  # its options retell the passage
        ({"options": LISTS}, "options that are lists of numbers"),
        ({"answer": "AB"}, "not four options and one answer"),
        ({"options": GLOSSES[:3]}, "not four options and one answer"),
        ({"options": (*GLOSSES[:3], "")}, "an empty stem, or an empty or repeated option"),
        ({"options": (*GLOSSES[:3], f"会 12．{STEM}")}, "runs into another question or an answer"),
        ({"passage": "Once upon a time there was a king."}, "no Chinese passage"),
        ({"passage": "我们今天到了学校的门口，这里的人真多。"}, "modern passage"),
        ({"passage": "白日依山尽，黄河入海流。欲穷千里目，更上一层楼。"}, "verse"),
        ({"options": ("甲/乙/丙丁", "甲/乙丙/丁", "甲乙/丙/丁", "甲/乙/丙/丁")}, "on punctuation"),
        ({"options": ("字是古人别名", "朔指的是初一", "庙号用于太庙", "丁忧")}, "on rote facts"),
        ({"stem": "對加點詞的解釋，不正確的是", "options": GLOSSES}, "on words, grammar or translation"),
    ],
)
def test_each_drop_has_its_reason(fields, reason):
    assert why_not(made_up(0, **fields), UNWANTED) == reason


def test_a_kind_can_be_kept():
    assert why_not(made_up(0, stem="加点词解释有误的是", options=GLOSSES), ["verse"]) is None
    assert why_not(made_up(0, stem="表明他廉洁的是①甲②乙③丙", options=LISTS), []) is None
    assert why_not(made_up(0, options=LISTS), []) == "its numbered sentences are missing"


def test_what_web_pages_did_to_a_question_is_removed():
    clean = made_up(0)
    assert tidy(replace(clean, passage=f'<a id="OLE_LINK1"></a>{clean.passage}@@@')) == clean


def test_the_rules_agree_with_people(shared_data):
    def kept(file):
        return [(q, why_not(tidy(q), UNWANTED) is None) for q in read_questions(shared_data / file)]

    assert sum(stays for _, stays in kept("crisis/data/evidence_extraction_1_3.csv")) >= 430
    # WYWEB's types 0 and 2 are on what the passage says.
    counts = Counter((q.tags["type"] in "02", stays) for q, stays in kept("wyweb/data/tasks/wywrc/dev.json"))
    assert counts[True, True] >= 195 and counts[False, True] <= 5
