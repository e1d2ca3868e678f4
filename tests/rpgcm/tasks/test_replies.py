from itertools import pairwise

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from rpgcm.tasks.replies import NOWHERE, read_answer, write_answer
from rpgcm.tasks.task import Example

MOODS = ["negative", "implicit negative", "neutral", "positive"]
FIELDS = ["诗", "史", "儒", "道"]


@pytest.mark.parametrize(
    ("labels", "reply", "expected"),
    [
        (MOODS, " Negative.", "negative"),
        (MOODS, "**implicit_negative**", "implicit negative"),
        (MOODS, "这句诗的情感是Implicit Negative的。", "implicit negative"),
        (MOODS, "neutral\n\n既不 positive，也不 negative。", "neutral"),
        (MOODS, "可能是 neutral 或 negative。\n答案：positive，而 neutral 太弱", "positive"),
        (MOODS, '```json\n{"label": "neutral"}\n```', "neutral"),
        (MOODS, "It is not positive. It is neutral.", "neutral"),
        (MOODS, "<think>positive?</think>neutral", "neutral"),
        (MOODS, "<think>positive", None),
        (MOODS, "<thinking>答案：positive？</thinking>\n是 neutral", "neutral"),
        (MOODS, "<reasoning>positive", None),
        (MOODS, "答案：positive\n其他类别如 negative 与诗意相去甚远。", "positive"),
        (MOODS, "“愁”字看似 negative。\n但全句平淡。\n\n**neutral**", "neutral"),
        (MOODS, "“愁”字看似 negative。\n但全句平淡。\n综上，应归入 neutral。", "neutral"),
        (MOODS, "属于 neutral。\n因此可以排除 negative。", "neutral"),
        (MOODS, "属于 neutral。\n所以 negative 不合适。", "neutral"),
        (MOODS, "属于 neutral，可以排除 negative。", "neutral"),
        (MOODS, "negative 可以排除，neutral 最贴切。", "neutral"),
        (MOODS, "这句诗不像是 negative。", None),
        (MOODS, "neutral\n### negative\n没有愁。\n### positive\n没有喜。", "neutral"),
        (["1", "2", "4"], "1. 意象明快\n2. 语气含蓄\n答案：\n4", "4"),
        (MOODS, "neutral 或 positive", None),
        (MOODS, "答案：positive\n不对，应该是 negative。", None),
        (MOODS, "答案：positive。细读末句，还是归入 negative 吧", None),
        (MOODS, "Label: positive. The last line tips it to negative.", None),
        (MOODS, '{"label": "positive"}\nSorry, I meant neutral.', None),
        (MOODS, "positive\n我收回这个答案。", None),
        (MOODS, "positive\nThe poem is joyful, with no negative words.", "positive"),
        (MOODS, "positive\n虽然开头略显 negative，但整体昂扬。", "positive"),
        (FIELDS, "答案：儒\n想了想，道家更合适。", None),
        (MOODS, "nonnegative", None),
        (MOODS, "", None),
        (FIELDS, "詩。", "诗"),
        (FIELDS, "这句话属于儒家。", "儒"),
        (FIELDS, "道，可道\n史", "史"),
        (FIELDS, "我不知道。", None),
        (FIELDS, "不是史。", None),
        (["1", "2", "10"], "标签：１０", "10"),
        (["1", "2", "10"], "1.0", "1"),
        (["1", "2", "10"], "1.5", None),
        (["汉书", "后汉书", "c++"], "出自《后汉书》", "后汉书"),
        (["后", "後"], "后", "后"),
    ],
)
def test_a_class_is_read_only_where_one_is_meant(labels, reply, expected):
    assert read_answer("classes", reply, Example("道，可道", "", ""), labels) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("答案：B", "B"),
        ("答案：画蛇添足。", "B"),
        ("答案：C", None),
        ("A或B", None),
        ("。", None),
        ("答案：A。细读后是画蛇添足。", None),
    ],
)
def test_an_option_is_read_by_its_letter_or_its_text(reply, expected):
    question = Example("", "", "", options=("守株待兔", "画蛇添足"))
    assert read_answer("choices", reply, question, []) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("度量大，[度|人]讀[漢書|书]", [(4, 5, "人"), (6, 8, "书")]),
        ("标注如下：\n度量大, [度｜人] 读了 [汉书|书]。\n注：度是裴度。", [(4, 5, "人"), (6, 8, "书")]),
        ("原文：度量大，度讀漢書\n度量大，[度|人]讀漢書", [(4, 5, "人")]),
        ("度量大，[度|人]讀漢書\n\n说明：[度|人] 是裴度。", [(4, 5, "人")]),
        ("度量大，度讀[汗書|书]", [(6, 8, "书")]),
        ("[汉书|书]", [(6, 8, "书")]),
        ("[度|人]、[度|人]、[度|人]", [(NOWHERE, NOWHERE, "人"), (0, 1, "人"), (4, 5, "人")]),
        ("[曹操|人]", [(NOWHERE, NOWHERE, "人")]),
        ("度量大，度讀[漢書|地]", [(6, 8, "地")]),
        ("度量大，度讀漢書", []),
        ("度量大，[度|人]讀漢書\n漏了一个：\n度量大，[度|人]讀[漢書|书]", None),
        ("抱歉，我不会。", None),
    ],
)
def test_an_entity_is_placed_in_the_source(reply, expected):
    found = read_answer("spans", reply, Example("度量大，度讀漢書", (), ""), ["人", "书"])
    assert found == (None if expected is None else tuple(expected))


@pytest.mark.parametrize(
    "reply",
    [
        "子曰：學而時習之，不亦說乎？",
        "子曰: “学而时习之, 不亦说乎?!”",
        "好的，结果如下：\n子曰：學而時習之，不亦說乎？\n\n注：“說”同“悦”，高兴。",
        "原文：子曰學而時習之不亦說乎\n标点：子曰：學而時習之，不亦說乎？",
        "子云：學而時習焉，不亦悦呼？",
        "孔子曰：學而時時習之也，不亦說乎？",
        "子曰：學時習之，不說乎？",
    ],
)
def test_marks_stay_in_place_whatever_else_the_model_alters(reply):
    found = read_answer("marks", reply, Example("子曰學而時習之不亦說乎", (), ""), list("。？！，："))
    assert found == ((1, 2, "："), (6, 7, "，"), (10, 11, "？"))


def test_a_text_that_is_punctuated_twice_counts_only_if_both_agree():
    text, first = Example("民可使由之", (), ""), "民可使由之。\n再看一遍：\n"
    assert read_answer("marks", f"{first}民可，使由之。", text, list("。，")) is None
    assert read_answer("marks", f"{first}“民可使由之。”", text, list("。，")) == ((4, 5, "。"),)


def test_a_reply_that_is_not_the_text_has_no_marks():
    text = Example("子曰學而時習之不亦說乎", (), "")
    assert read_answer("marks", "孔子说：很高兴。", text, list("。：")) is None
    assert read_answer("marks", text.text, text, list("。：")) == ()


@pytest.mark.parametrize(
    "reply",
    [
        "<think>…</think>**译文：**\n他说：\n学习。",
        "好的，以下是这句话的现代汉语翻译：\n\n他说：\n学习。",
        "原文：学而\n译文：他说：\n学习。",
        "### 译文\n他说：\n学习。\n\n---\n\n### 注释\n1. 而：连词。",
        "他说：\n学习。\n\n（注：“学”指读书。）",
        "他说：\n学习。\n**翻译说明：**补出了主语。",
    ],
)
def test_a_translation_loses_only_its_heading_and_notes(reply):
    assert read_answer("translation", reply, Example("学而", "", ""), []) == "他说：\n学习。"


def test_a_heading_is_no_translation_and_a_sources_own_note_is_kept():
    assert read_answer("translation", "译文：", Example("学而", "", ""), []) is None
    for source, reply in [("学而\n注：效也", "学习\n注：是效法"), ("注：效也", "注：是效法")]:
        assert read_answer("translation", reply, Example(source, "", ""), []) == reply


texts = st.text("子曰学學之", min_size=1, max_size=8)
HEADS = {"spans": ["人", "地"], "marks": ["，", "。"]}


@given(texts, st.lists(st.sampled_from([*"子学學[]|，\n\0", "[子|人]", "|地]", "```"])).map("".join))
@example("學学曰而子|", "乎而[子|人]]學学曰而子|][子|人]|[子|人][學曰")
@example("子學學之", "[子|人][\0学學|人]")
def test_any_reply_gives_spans_that_lie_apart_in_the_text(text, reply):
    for head, labels in HEADS.items():
        spans = [s for s in read_answer(head, reply, Example(text, (), ""), labels) or () if s[0] != NOWHERE]
        assert all(0 <= start < stop <= len(text) for start, stop, _ in spans)
        assert all(one[1] <= other[0] for one, other in pairwise(spans))


@given(texts, st.dictionaries(st.integers(0, 7), st.integers(0, 1)))
def test_an_answer_is_read_as_it_was_written(text, kinds):
    for head, labels in HEADS.items():
        gold = tuple((at, at + 1, labels[kind]) for at, kind in sorted(kinds.items()) if at < len(text))
        shown = Example(text, gold, "")
        assert read_answer(head, write_answer(head, shown), shown, labels) == gold
