from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from closeread.llm import Reply
from rpgcm.tasks.prompting import MAX_CHARACTERS, Prompts
from rpgcm.tasks.replies import write_answer
from rpgcm.tasks.shots import choose_shots
from rpgcm.tasks.task import Example, Task
from runkit.errors import UserError
from runkit.metrics.scores import measure

TRAIN = [Example(f"文{n}", "abc"[n % 3], f"group {n // 2}") for n in range(60)]


def prompts(head, labels, train=(), scored=(), shots=0, max_tokens=48):
    task = Task("task", "", head, "", instruction="{0} ${x}")
    return Prompts(task, labels, train, scored, shots=shots, seed=0, max_tokens=max_tokens)


def said(text, status="complete"):
    return Reply(text, status, 0, 0)


def test_shots_go_by_the_seed_and_not_by_the_order_of_rows():
    shots = choose_shots(TRAIN, [], "classes", 2, 0)
    assert Counter(shot.gold for shot in shots) == {"a": 2, "b": 2, "c": 2}
    assert len({shot.group for shot in shots}) == 6
    assert shots == choose_shots(TRAIN[::-1], [], "classes", 2, 0) != choose_shots(TRAIN, [], "classes", 2, 1)


def test_no_shot_gives_away_a_scored_example():
    scored = [*TRAIN[:30:2], *(replace(example, group="other") for example in TRAIN[30:58])]
    assert set(choose_shots(TRAIN, scored, "classes", 9, 0)) < set(TRAIN[58:])
    assert len(prompts("classes", "abc", TRAIN, scored, shots=1).scarce) == 2
    with pytest.raises(UserError, match="every training example is also scored"):
        prompts("classes", "abc", TRAIN, TRAIN, shots=1)


def test_nor_does_another_edition_of_it():
    scored = [Example("學而時習之", "a", "1"), Example("问", "A", "2", options=("甲", "乙"))]
    train = [Example("“学而 时习之。”", "a", "3"), Example("问？", "B", "4", options=("乙", "甲"))]
    assert choose_shots([*train, TRAIN[0]], scored, "choices", 3, 0) == TRAIN[:1]


def test_more_tokens_leave_a_long_text_room_for_reasoning():
    text = [Example("文" * 5000, (), "")]
    some, more = (prompts("marks", "。", max_tokens=n).conversations(text) for n in (2048, 16384))
    assert some == more


def test_questions_show_different_letters_and_tagged_texts_share_their_kinds():
    questions = [Example(f"文{n:02}", "AB"[n == 7], str(n), options=("x", "y")) for n in range(20)]
    assert sorted(shot.gold for shot in choose_shots(questions, [], "choices", 2, 0)) == ["A", "B"]
    marks = ((0, 1, "，"), (1, 2, "？"))
    texts = [Example(f"文{n:02}", marks[: 1 + (n < 2)], str(n)) for n in range(20)]
    assert set(choose_shots(texts, [], "marks", 2, 0)) == set(texts[:2])


def test_prompts_differ_only_in_their_last_turn_and_text_stays_text():
    scored = [Example("{labels} ${a}", "a", ""), Example("甲", "b", "", query="乙")]
    one, other = prompts("classes", "abc", TRAIN, shots=2).conversations(scored)
    assert one[:-1] == other[:-1] and [turn["role"] for turn in one] == ["user", "assistant"] * 6 + ["user"]
    assert one[0]["content"].startswith("{0} ${x}\n类别只有这些：a、b、c")
    assert (one[-1]["content"], other[-1]["content"]) == ("{labels} ${a}", "文本一：甲\n文本二：乙")
    [[alone]] = prompts("classes", "abc").conversations(scored[:1])
    assert alone["content"].startswith("{0} ${x}") and alone["content"].endswith("\n\n{labels} ${a}")


def test_a_prompt_past_the_limit_is_refused():
    long = Example("文" * MAX_CHARACTERS, "a", "", place="a.csv, line 2")
    with pytest.raises(UserError, match=r"a.csv, line 2: 200,000 characters"):
        prompts("classes", "ab").conversations([long])
    with pytest.raises(UserError, match="lower shots=1"):
        prompts("classes", "ab", [long], shots=1)


@settings(max_examples=50)
@given(
    st.sampled_from(["spans", "marks"]),
    st.lists(
        st.tuples(st.text("之乎說说𠀀『 a", min_size=1, max_size=2), st.sampled_from("，。--")), min_size=1
    ),
)
def test_right_replies_give_the_gold_spans_through_any_windows(head, words):
    text, gold = "子", []
    for word, kind in words * 3:
        gold += [(len(text + word) - (len(word) if head == "spans" else 1), len(text + word), kind)]
        text += word
    example = Example(text + "也", tuple(span for span in gold if span[2] != "-"), "")
    asking = prompts(head, ["，", "。"])
    replies = [said(write_answer(head, part)) for _, part in asking._windows(example)]
    assert len(replies) == len(asking.conversations([example])) >= len(text) / 16
    assert asking.predictions([example], replies)[0].predicted == example.gold


def test_each_invented_entity_costs_precision_and_a_cut_reply_gives_nothing():
    example = Example("孔子见老子", ((0, 2, "人"),), "")
    replies = [said("[孔子|人][曹操|人][刘备|人]"), said("[孔子|人]见", "cut")]
    rows = prompts("spans", ["人"]).predictions([example] * 2, replies)
    assert (measure(rows, "precision"), measure(rows, "recall")) == (1 / 3, 1 / 2)
    assert [row.details.get("unanswered") for row in rows] == [None, "cut"]
