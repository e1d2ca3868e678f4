import json
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pretend import FAILED, pretend

from closeread.llm import Reply
from closeread.questions import Question
from closeread.solving import Chooser, Direct
from closeread.virtual.evidence import Curator
from closeread.virtual.solver import Virtual
from closeread.virtual.stretches import Stretches
from runkit.errors import UserError

PASSAGE = "王戎七岁，尝与诸小儿游。看道边李树多子折枝，诸儿竞走取之，唯戎不动。"
PASSAGE += "人问之，答曰：“此必苦李。”取之，信然。"
TRANSLATION = "王戎七岁时，曾和孩子们玩耍。看见路边李树果实压弯树枝，孩子们争着去摘，只有王戎不动。"
TRANSLATION += "有人问他，他说这一定是苦李子。摘来一尝，果然如此。"
OPTIONS = (
    "王戎七岁的那一年，曾经和孩子们一起游玩。",
    "路边的李树果实很多，王戎抢先跑过去摘取。",
    "有人问王戎为什么不动，王戎说这必是苦李。",
    "别人把李子取来一尝，果然就像他说的那样。",
)
WRONG, RIGHT = "下列说法不正确的一项是", "下列说法正确的一项是"
QUESTION = Question("1", WRONG, OPTIONS, "B", PASSAGE, TRANSLATION)
seeded = settings(derandomize=True, deadline=None, max_examples=40, database=None)


def virtual(model, **steps):
    return Virtual(Chooser(pretend(model)), Curator(Stretches()), **steps)


def bare(prompt):
    return re.sub(r"见?<[\d,译-]+>", "", prompt)


def knowing(text):
    def model(prompt):
        shown = re.findall(r"^([A-F])\. (.*)$", bare(prompt).rpartition("【问题】")[2], re.M)
        return "答案：" + next((letter for letter, option in shown if option == text), "B")

    return model


def in_turn(*replies):
    waiting = list(replies)
    return lambda _: waiting.pop(0)


@st.composite
def questions(draw):
    texts = st.text("王戎李树小儿苦，。", min_size=1, max_size=20) | st.sampled_from(["以上都对", "A和B"])
    options = tuple(draw(st.lists(texts, min_size=2, max_size=6, unique=True)))
    answer = draw(st.sampled_from("ABCDEF"[: len(options)]))
    return replace(QUESTION, stem=draw(st.sampled_from([WRONG, RIGHT])), options=options, answer=answer)


@seeded
@given(questions(), st.integers(1, 6), st.sampled_from("AB"), st.sampled_from(["zero_shot", "one_shot"]))
def test_a_model_that_always_says_one_letter_gains_nothing_from_the_vote(
    question, rotations, letter, strategy
):
    [voted] = virtual(lambda _: f"答案：{letter}", rotations=rotations, strategy=strategy).solve([question])
    [direct] = Direct(Chooser(pretend(lambda _: f"答案：{letter}"))).solve([question])
    votes = [ballot["vote"] for ballot in voted.details["votes"]]
    assert voted.answer == direct.answer == letter and len(set(votes)) == len(votes)


@seeded
@given(questions(), st.integers(1, 6), st.sampled_from(["zero_shot", "one_shot"]))
def test_a_model_that_knows_the_right_text_wins_under_every_rotation(question, rotations, strategy):
    right = question.options["ABCDEF".index(question.answer)]
    [solution] = virtual(knowing(right), rotations=rotations, strategy=strategy).solve([question])
    assert {ballot["vote"] for ballot in solution.details["votes"]} == {solution.answer} == {question.answer}


@pytest.mark.parametrize(
    ("replies", "answer", "unanswered"),
    [
        (["答案：A", "答案：B", "答案：A"], "C", ""),  # B of BCDA and A of CDAB
        (["答案：D", "答案：A", "答案：A"], "D", ""),
        ([FAILED, FAILED, "答案：B"], "D", ""),
        (["不知道", "答案：B", "答案：D"], "C", ""),
        ([FAILED] * 3, "", "failed"),
        (["不知道"] * 3, "", "unreadable"),
    ],
)
def test_votes_are_mapped_back_and_a_failure_abstains(replies, answer, unanswered):
    [solution] = virtual(in_turn(*replies)).solve([QUESTION])
    assert (solution.answer, solution.unanswered) == (answer, unanswered)
    assert [ballot["order"] for ballot in solution.details["votes"]] == ["ABCD", "BCDA", "CDAB"]


@pytest.mark.parametrize(("replies", "calls", "tied"), [("BA", 2, None), ("BBB", 3, "BCD"), ("BBA", 3, None)])
def test_the_third_order_is_asked_only_if_two_disagree_and_a_tie_is_named(replies, calls, tied):
    solver = virtual(in_turn(*replies))
    [solution] = solver.solve([QUESTION])
    assert (len(solver.chooser.llm.prompts), solution.details.get("tied")) == (calls, tied)


def test_every_option_carries_its_own_checks_in_every_order():
    solver = virtual(lambda _: "答案：A")
    solver.solve([replace(QUESTION, options=(*OPTIONS[:3], "取来一尝果然如此"))])
    lists = [re.findall(r"^[A-D]\. (.*)", prompt, re.M) for prompt in solver.chooser.llm.prompts]
    assert lists == [lists[0][turn:] + lists[0][:turn] for turn in range(3)]
    assert re.fullmatch(r"王戎七岁的那一年<1>，曾经和孩子们一起游玩。<\d>见<1.*>", lists[0][0])
    assert re.fullmatch("取来一尝果然如此见<.*4>", lists[0][3])
    assert (
        "<4>取之，信然。" in solver.chooser.llm.prompts[0] and "不必解释" not in solver.chooser.llm.prompts[0]
    )


def test_a_clause_in_other_words_stands_under_its_option():
    clauses = [[OPTIONS[0]], ["李树的果实很多", "王戎去摘李子"], [OPTIONS[2]], [OPTIONS[3]]]
    solver = virtual(lambda _: "答案：A", splitter=SimpleNamespace(split=lambda _: [clauses]))
    solver.solve([QUESTION])
    assert f"A. {OPTIONS[1]}\n  - 李树的果实很多\n  - 王戎去摘李子\nB. " in bare(
        solver.chooser.llm.prompts[1]
    )


def test_options_that_refer_to_others_are_asked_in_their_own_order_alone():
    question = replace(QUESTION, options=(*OPTIONS[:3], "以上都不对"))
    [solution] = virtual(lambda _: "答案：D", strategy="chain_of_thought").solve([question])
    assert [ballot["order"] for ballot in solution.details["votes"]] == ["ABCD"] and solution.answer == "D"


@pytest.mark.parametrize("stem", [WRONG, RIGHT])
@pytest.mark.parametrize(("reply", "shown"), [("答案：A", "守株"), ("答案：B", "管宁"), ("不知道", "管宁")])
def test_one_shot_shows_an_example_of_the_questions_kind_and_polarity(stem, reply, shown):
    solver = virtual(in_turn(reply, *["答案：A"] * 3), strategy="one_shot")
    solver.solve([replace(QUESTION, stem=stem)])
    example = solver.chooser.llm.prompts[1].partition("【文章】")[0]
    assert shown in example and ("不正确" in example) == (stem == WRONG)
    chosen = re.search(rf"^{re.search('答案：(.)', example)[1]}\. (.*)", example, re.M)[1]
    assert bool(re.search("收了起来|遵循先王", chosen)) == (stem == WRONG)
    assert solver.figures.get("virtual/kind_unanswered_n", 0) == (reply == "不知道")


def judging(false, otherwise="答案：D"):
    def model(prompt):
        claim = prompt.partition("【要核对的说法】")[2]
        return str(int(not re.search(false, claim))) if claim else otherwise

    return model


@pytest.mark.parametrize(
    ("stem", "false", "answer", "fell_back"),
    [
        (WRONG, "抢先", "B", 0),
        (RIGHT, "抢先|游玩|果然", "C", 0),
        (RIGHT, "抢先", "D", 1),
        (WRONG, "抢先|游玩", "D", 1),
        (WRONG, "抢先|路边|游玩", "B", 0),
    ],
)
def test_clauses_decide_in_both_polarities_and_a_tie_falls_back(stem, false, answer, fell_back):
    solver = virtual(judging(false), strategy="chain_of_thought", rotations=1)
    [solution] = solver.solve([replace(QUESTION, stem=stem)])
    assert (solution.answer, solver.figures["virtual/fell_back_n"]) == (answer, fell_back)
    assert ("votes" in solution.details) == fell_back and len(solution.details["verdicts"]["A"]) == 2


def test_a_clause_with_no_verdict_is_not_taken_for_a_false_one():
    solver = virtual(in_turn(FAILED, *"1111111", "答案：C"), strategy="chain_of_thought", rotations=1)
    assert solver.solve([QUESTION])[0].answer == "C" and solver.figures["virtual/failed_calls_n"] == 1


def test_an_answer_keeps_its_evidence_prompts_and_votes_and_templates_stay_text():
    odd = "{0} {passage} ${oc.env:HOME} {{ 1 + 1 }} {% raw %} %s \\1"
    question = replace(QUESTION, passage=PASSAGE + odd, stem=WRONG + odd, options=(*OPTIONS[:3], odd))
    solver = virtual(lambda _: "答案：A")
    details = json.loads(json.dumps(solver.solve([question])[0].details))
    assert [ballot["prompt"] for ballot in details["votes"]] == solver.chooser.llm.prompts
    assert len({prompt.partition("【问题】")[0] for prompt in solver.chooser.llm.prompts}) == 1
    for prompt in map(bare, solver.chooser.llm.prompts):
        assert PASSAGE + odd in prompt and WRONG + odd in prompt and f". {odd}\n" in prompt
    quotes = details["evidence"]["options"][2]["quotes"]
    assert quotes[-1]["side"] == "translation"
    assert f"<译3>{quotes[-1]['text']}" in solver.chooser.llm.prompts[0] and "苦李子" in quotes[-1]["text"]


@pytest.mark.parametrize(
    ("reply", "translated"),
    [(f"<think>想</think>{TRANSLATION}", 1), (Reply("王戎", "cut", 1, 1), 0), (FAILED, 0), (PASSAGE, 0)],
)
def test_a_missing_translation_is_made_once_or_counted(reply, translated):
    solver = virtual(lambda prompt: reply if "译成" in prompt else "答案：A", rotations=1)
    own = replace(QUESTION, translation="")
    first, _, modern = solver.solve([own, replace(own, stem=RIGHT), replace(own, passage=TRANSLATION)])
    assert sum("译成" in prompt for prompt in solver.chooser.llm.prompts) == 1
    assert first.details.get("translation") == (TRANSLATION if translated else None)
    assert solver.figures["virtual/untranslated_n"] == 1 - translated
    assert bool(first.details.get("untranslated")) != translated and "untranslated" not in modern.details


def test_background_is_shown_only_when_asked_for_and_must_exist():
    question = replace(QUESTION, background={"people": "竹林七贤之一", "dynasty": "魏晋"})
    solver = virtual(lambda _: "答案：A", background=["people"])
    solver.solve([question])
    assert "竹林七贤" in solver.chooser.llm.prompts[0] and "魏晋" not in solver.chooser.llm.prompts[0]
    with pytest.raises(UserError, match="no question has people"):
        solver.solve([QUESTION])


def test_too_long_a_passage_is_refused_before_any_call():
    solver = virtual(None)
    with pytest.raises(UserError, match=r"q\.csv, line 2: .* the limit is 100,000"):
        solver.solve([replace(QUESTION, passage="之" * 100_001, translation="", place="q.csv, line 2")])


def test_translation_tokens_bound_a_piece():
    solver = virtual(lambda _: TRANSLATION, rotations=1, translation_tokens=160)
    solver.solve([replace(QUESTION, translation="")])
    assert sum("译成" in prompt for prompt in solver.chooser.llm.prompts) == 2


@pytest.mark.parametrize(("reply", "name"), [(FAILED, "failed"), (Reply("<think>想", "cut", 1, 1), "cut")])
def test_a_call_that_is_lost_at_any_step_is_counted(reply, name):
    solver = virtual(in_turn(reply, reply, reply, "答案：A", "答案：A"), strategy="one_shot")
    assert solver.solve([replace(QUESTION, translation="")])[0].answer == "B"
    assert solver.figures[f"virtual/{name}_calls_n"] == 3


@pytest.mark.parametrize(
    ("text", "status", "label"),
    [
        ("0。原文说他不动", "complete", "0"),
        ("1\n理由是", "cut", "1"),
        ("<thinking>判断：1</thinking>不好说", "complete", ""),
        ("先看原文。初步判断：1。但是", "cut", ""),
        ("判断：1。不对，应该是0。", "complete", "0"),
        ("1。抱歉，它与文章不符。", "complete", ""),
        ("1\n读到末句，还是判0吧。", "complete", ""),
        ("1\n可原文说他没去，所以不相符。", "complete", ""),
        ("0\n原文说他没去，所以不相符。", "complete", "0"),
        ("判断：0或1", "complete", ""),
        pytest.param("想" + "\n" * 100_000 + "想", "complete", "", id="blank lines"),
    ],
)
def test_a_verdict_is_not_taken_from_reasoning(text, status, label):
    assert Chooser(pretend(lambda _: Reply(text, status, 1, 1))).verdicts(["问"])[0].label == label


def test_a_reasoning_models_first_token_is_not_taken_for_a_choice():
    reply = Reply("<think>", "cut", 1, 1, logprobs={"<think>": 0.0, "A": -25.0})
    with pytest.raises(UserError, match="begins by reasoning"):
        Direct(Chooser(pretend(lambda _: reply), "logprobs")).solve([QUESTION])
