import re
import textwrap
from dataclasses import replace
from statistics import mean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.evidence import LABELS
from closeread.passages import parts, sentences
from closeread.questions import Question
from closeread.sources import read_questions
from closeread.virtual.alignment import align
from closeread.virtual.clauses import PunctuationClauses
from closeread.virtual.stretches import Stretches
from runkit.files.records import read_records

PASSAGE = "陈胜者，阳城人也。少时尝与人佣耕。辍耕之垄上，怅恨久之。曰：“苟富贵，无相忘。”佣者笑而应。"
RENDERED = [
    "陈胜是阳城人。",
    "他年轻时曾给人当雇工耕地。",
    "一天，他停止耕作走到田埂上。他惆怅愤恨了很久，",
    "说：“如果富贵了，不要互相忘记。”",
    "",
]


def find(*options, finder=None):
    question = Question("", "", options, "A", PASSAGE, "".join(RENDERED))
    return (finder or Stretches()).find(question, PunctuationClauses().split([question])[0])


def test_a_translation_is_dealt_to_its_sources_though_it_splits_joins_and_omits():
    assert align(sentences(PASSAGE), "".join(RENDERED)) == RENDERED


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(*[st.text("陈胜耕之，。”\n ", max_size=40)] * 3)
def test_any_texts_align_in_order_and_every_quote_is_a_part_of_its_side(passage, translation, option):
    if sources := parts(passage, "sentence"):
        assert re.findall(r"\w", "".join(align(sources, translation))) == re.findall(r"\w", translation)
    question = Question("", "", (option, "陈胜"), "A", passage, translation)
    for claim in Stretches().find(question, PunctuationClauses().split([question])[0]):
        assert all(quote.text in getattr(question, quote.side) for quote in claim.quotes)


def test_a_long_passage_is_aligned_to_its_end():
    sources = [f"{chr(0xAC00 + number)}之。" for number in range(500)]
    rendered = [f"这是{source[0]}。" for source in sources]
    assert align(sources, "".join(rendered)) == rendered


def test_a_sentence_is_found_by_its_translation_and_praise_cites_nothing():
    [option] = find("年轻的时候当过雇工，体现出远大志向与非凡气度")
    told, praised = option.clauses
    assert [quote.text for quote in told.quotes] == ["少时尝与人佣耕。"] and not praised.quotes
    assert [quote.text for quote in option.quotes if quote.side == "translation"] == [RENDERED[1]]
    assert find("秦王扫六合")[0].quotes == []


def test_an_encoder_finds_what_shares_no_character():
    def embed(texts):
        return np.array([[1, 0] if re.search("笑|嘲", text) else [0, 1] for text in texts], np.float32)

    [option] = find("遭同伴嘲讽", finder=Stretches(passage_quotes=1, embed=embed))
    assert [quote.text for quote in option.quotes] == ["佣者笑而应。"]


@pytest.mark.parametrize("unit", ["sentence", "phrase"])
def test_wrapped_lines_end_no_sentence_but_a_title_or_a_verse_does(unit):
    wrapped = "陈涉世家\n" + textwrap.fill(PASSAGE, 15)
    assert [part.replace("\n", "") for part in parts(wrapped, unit)] == ["陈涉世家", *parts(PASSAGE, unit)]
    assert (
        parts("君不见黄河之水天上来奔流到海不复回\n" * 2, unit) == ["君不见黄河之水天上来奔流到海不复回"] * 2
    )


def test_real_options_get_their_deciding_sentence_and_foreign_ones_few_citations(shared_data):
    rows = [row for row in read_records(LABELS, ["part"]) if row.text("part") == "choose"]
    labels = {(row.text("id"), row.text("option")): int(row.text("passage")) - 1 for row in rows}
    questions = read_questions(shared_data / "crisis/data/evidence_extraction_1_3.csv")
    questions = [question for question in questions if (question.id, "A") in labels]
    clauses, held, foreign = PunctuationClauses().split(questions), [], Stretches()
    for number, question in enumerate(questions):
        for letter, option in zip("ABCD", Stretches().find(question, clauses[number]), strict=True):
            held.append(labels[question.id, letter] in [quote.position for quote in option.quotes])
        foreign.find(replace(question, options=questions[number - 1].options), clauses[number - 1])
    assert mean(held) > 0.9 and foreign.counts["filtered"] > 0.9 * foreign.counts["found"]
