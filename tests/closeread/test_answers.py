from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from closeread.answers import extract_answer
from closeread.kristeva.protocol import read_answer

READABLE = {
    "AC": [
        "答案：A、C",
        "答案：A，C成立",
        "答案：A，C符合史料。",
        "答案：A. 汉朝的财政由匮乏转为充足。C. 汉初轻徭薄赋。",
        "答案：\nA. 财政充足。\nC. 此事与财政无关。",
        "答案：A. C.",
        "答案：ac",
        "选项A和C能够成立。",
        "能够成立的选项是A、C。",
        "选项A成立，选项B不成立，选项C成立，选项D不能成立。",
        "**AC**",
        "ＡＣ",
        "C, A",
        "a,c",
        "答案：A, C 解析：略",
        "A\nC",
        "【答案】AC\n【解析】B项与材料无关。",
        "**答案：** **A** 和 **C**",
        "### 答案\n\nA、C",
        "正确答案是选项A和选项C。",
        "正确的选项有：(A)(C)",
        r"$\boxed{\text{A, C}}$",
        r"所以 \boxed{AC}，而B、D不对",
        "The answer is A and C.",
        "The correct answers are A and C because B is a myth.",
        "A and C are correct, while B is not.",
        "A正确，B错误，C正确，D错误。",
        "A、C两项均正确；B、D错误。",
        "A. 分封制：正确。\nB. 郡县制：错误，时间不符。\nC. 宗法制：正确。\nD. 行省制：不正确。",
        "答案：A．河南、河北 C．山东、山西",
        "答案：\nA. 河南、河北\nC. 山东、山西\n\n解析：\nB. 湖南不是封国",
        "正确答案是：\n\n- **A. 推行新政**\n- **C. 纠正了左倾错误**",
        "答案是A（河南）和C（山东的GDP）。",
        "A. 河南、河北\nC. 山东、山西",
        "答案：A、C，B项错误。",
        "答案：A、C正确，B错误",
        "综合来看，应当是 **A、C** 这两个。",
        "<think>答案是B？</think>\nAC",
        "答案是B</think>AC",
        "<answer>AC</answer>",
        '{"answer": ["A", "C"], "reason": "the answer is B only if..."}',
        '```json\n{"\\u7b54\\u6848": "A、C"}\n```',
        "{'answer': ['A', 'C']}",
        '{"A": true, "B": false, "C": true, "D": false}',
    ],
    "C": [
        "C",
        "(C)",
        "c.",
        "答案：c",
        "C．山东、山西",
        "C. 山东、山西\n解析：\nA. 河南简称豫\nB. 湖南简称湘",
        "C，因为A和B都在南方。",
        "C\n解析：A正确，B正确，C错误，D正确。",
        "先看A，再看B，都不像。\nC",
        "B错误，C正确",
        "A项不正确，B项不符合题意，C项符合题意。",
        "排除ABD三项。故选： C。",
        "我选C",
        "故选C；A错误。",
        "排除A、B，C正确。",
        "不选A，选C。",
        "答案不是A，答案是C。",
        "答案是A。等等，时间不对。最终答案：C",
        "答案是C。如果答案是B，材料就该提到郡县。",
        "答案：C。选A的同学忽略了时间。",
        "答案：C，A项说的是河南。",
        "答案：C。答案A错误。",
        "答案：C. 错误地估计了形势",
        "答案：C. 山东、山西\nD. 此项与材料无关",
        "正确答案是C，错误答案是B。",
        "C是正确答案，A是干扰项。",
        "Answer: C. A good reading of the DNA evidence, I think, shows it.",
        "The answer is C, A is wrong.",
        "A careful reader sees that Both are BAD. The answer is (C).",
        "I would not choose A. Option C is correct.",
    ],
    "A": ["The answer is A because B is late.", "Answer: A", "A. 河南、河北", "A is the correct answer."],
}
UNREADABLE = [
    "",
    "我不知道。",
    "Because the DNA is Chinese.",
    "Answer: A good question!",
    "It was built in 200 BC.",
    "答案：E",
    "答案：A、E",
    "答案是A或C",
    "The answer is B or C.",
    "答案是B吗？",
    "答案不是A",
    "B错误",
    "**B** 错误",
    "A. 河南\nB. 湖南\nC. 山东\nD. 广东",
    "A. 河南\n简称是豫。\nB. 湖南\n简称是湘。",
    "A\n简称是豫。\nB\n简称是湘。",
    "<think>答案是A。",
    "<think>答案是A。</think>",
    '{"answer": null, "reason": "B正确"}',
]


@pytest.mark.parametrize(("letters", "text"), [(k, text) for k, texts in READABLE.items() for text in texts])
def test_what_models_write(letters, text):
    assert extract_answer(text, 4, multiple=True) == letters
    assert extract_answer(text, 4, multiple=False) == (letters if len(letters) == 1 else None)


@pytest.mark.parametrize("text", UNREADABLE)
def test_no_clear_choice_is_no_answer(text):
    assert extract_answer(text, 4, multiple=True) is None
    assert extract_answer(text, 4, multiple=False) is None


@pytest.mark.parametrize(
    "text",
    ["答案：A正确，B错误，C正确", "答案：\nA. 正确\nB. 错误\nC. 正确", "A正确，故选A；B错误；C正确，故选C。"],
)
def test_options_that_are_chosen_one_by_one_all_count(text):
    assert extract_answer(text, 4, multiple=True) == "AC"


@pytest.mark.parametrize("text", ["答案：A-C", "答案：A至C", "答案：A. B. C.", "答案：A，B，C成立"])
def test_a_range_or_a_dotted_list_is_read_whole(text):
    assert extract_answer(text, 4, multiple=True) == "ABC"


@pytest.mark.parametrize(
    "text",
    [
        "答案：AC\n解析：A项，符合，故选A；B项，排除；C项，有据，故选C。",
        "答案：A、C\n\n解析：选项A符合史料1，因此选A。",
    ],
)
def test_explaining_one_of_several_answers_takes_none_back(text):
    assert extract_answer(text, 4, multiple=True) == "AC"


FIRST = ["答案：A。", "答案：A\n\n", "A\n", "答案是A，", "我选A。", "**A**\n", "A正确。", "A. 河南\n"]
FIRST += ['{"answer": "A"}\n', "The answer is A. ", "\\boxed{A}\n"]
REPLACED = [
    "不对，应该是C。",
    "不对，是C。",
    "哦不，C。",
    "等等，我看错了，选C。",
    "抱歉，刚才写错了，应为C",
    "更正：C",
    "更正为C。",
    "改为C",
    "现改选C项。",
    "再想想，还是C吧。",
    "仔细一想，C才对。",
    "其实是C。",
    "不过C更合适。",
    "我收回刚才的答案，正确的是C。",
    "上面的回答有误。正确选项：C",
    "（笔误，是C）",
    "我的意思是C。",
    "不对，应该是B。不，还是C。",
    "重新核对原文后，我选C，而不是A。",
    "不对，答案是C（刚才的答案是A）。",
    "The answer is C; my earlier answer is A only by a slip.",
    "Wait, no, it's C.",
    "Sorry, I meant C.",
    "Correction: C",
    "Scratch that. C.",
    "On second thought, I’ll go with C.",
    "Actually, it should be C, not A.",
    "Let me change my answer to C.",
    "Hmm, C is better.",
    "Oops, make that C.",
]
GIVEN_UP = [
    "不对。",
    "等等，A没有问题，C项错误。",
    "不对，可能是B或C。",
    "细读之下，C更站得住脚。",
    "回头看第二段，真正与原文冲突的是C。",
    "读到结尾才发现，C项才是曲解文意的。",
    "Actually, C.",
    "Having looked at the second paragraph, the one that fits is C.",
    "Wait, C has the wrong date while the first one is fine.",
    "经过复核，A项其实没有问题，有问题的是C项，它把时间弄错了。",
    "重新分析后发现A不对，正确的是C，因为原文说他没有去。",
    "以上判断有误，C项符合题意。",
    "仔细核对原文后，我认为C项最符合题意。",
    "我放弃这个答案。",
    "但是A是错的，C是对的。",
    "前面说的不算，以C为准。",
    "Actually, no. The passage says he stayed, so C is correct.",
    "However, on closer inspection, option C is the correct one.",
    "Upon further review, the correct option is C, since he never left.",
    "But that contradicts line 3, so I choose C as it matches.",
    "Hmm, that's wrong.",
    "综合比较，C比A更好。",
    "Let me revise: option C, since the date differs.",
    "Never mind, C fits the passage.",
    "That answer is wrong. I cannot tell.",
    "原文的末句印证了C项。",
    "C项与此相符。",
]


@pytest.mark.parametrize("later", REPLACED)
def test_an_answer_that_is_replaced_counts_as_the_new_one(later):
    assert {first: extract_answer(first + later, 4, multiple=False) for first in FIRST} == dict.fromkeys(
        FIRST, "C"
    )


@pytest.mark.parametrize("later", REPLACED + GIVEN_UP)
def test_an_answer_that_is_withdrawn_never_counts(later):
    for first, multiple, cut in product(FIRST, (False, True), (False, True)):
        assert extract_answer(first + later, 4, multiple=multiple, cut=cut) in (None, "C"), first


@pytest.mark.parametrize(
    ("text", "letters"),
    [
        ("答案：~~A~~ C", "C"),
        ("答案：A → C", "C"),
        ("答案：AC。不对，只有A。", "A"),
        ("答案：AC。等等，应选A。", "A"),
        ("答案：AC。更正：A、D", "AD"),
        ("答案：AC。不对，去掉C。", None),
        ("答案：AC。不对，还有D。", None),
        ("答案：A。补充：C也正确。", None),
    ],
)
def test_a_set_of_answers_may_be_revised(text, letters):
    assert extract_answer(text, 4, multiple=True) == letters


@pytest.mark.parametrize(
    "later",
    [
        "等等，再核对一遍。没有问题。",
        "等等，B项好像也有问题。不，还是C。",
        "C项说他是宰相，实际上他是尚书。但A、B、D都正确。",
        "他修桥、办学，等等。A项见第一段。",
        "\nA. 他是宰相。不对，原文是尚书。\nB. 他被贬。不对。",
        "他向廉颇说对不起，又收回了成命，改正了过失。",
        "很多人会选B。",
        "最有迷惑性的是B。",
        "故排除D。",
        "如果问的是地点，就应该是B。",
        "It is C rather than B.",
        "原文说他再次考虑后辞官，A项、B项均有依据。",
        "让我再检查一遍：A项正确，B项正确，D项正确。确认无误。",
        "他改变主意是在战后，而非战前。",
        "太宗的回答有误导之意，选项曲解了。",
        "B项更改了语序，但意思不变。",
        "The poet asks us to reconsider grief, which A and B ignore.",
        "Option A says he fled; that is wrong. Option B is unsupported.",
        "B is true but does not answer the question.",
        "Some readers choose B, but the tone is ironic.",
        "A is wrong. However, D is incorrect as well.",
    ],
)
def test_an_explanation_withdraws_nothing(later):
    assert extract_answer(f"答案：C。{later}", 4, multiple=False) == "C"


DEVICES = ["Pun", "Simile", "Irony", "Metaphor"]
_, *ROWS = Path(__file__).with_name("second_thoughts.tsv").read_text(encoding="utf-8").splitlines()


@pytest.mark.parametrize("row", ROWS, ids=range(2, len(ROWS) + 2))
def test_a_reply_that_goes_on_is_read_as_its_last_answer_or_as_none(row):
    """The replies are model-written and model-labelled. `read` is empty for one that is too unclear."""
    first, last, read, reply = row.replace("\\n", "\n").split("\t")
    assert read in ("", last)
    multiple = len(first) > 1 or len(last) > 1
    assert extract_answer(reply, 4, multiple=multiple, texts=DEVICES) == (read or None)
    if '"answer"' in reply:
        assert read_answer(reply, DEVICES) in ({None, last} if first != last else {read or None})


def test_a_question_may_ask_for_the_wrong_statement():
    assert extract_answer("A正确，B正确，D正确，所以不正确的一项是C。", 4, multiple=False) == "C"
    assert extract_answer("错误的是B，A正确。", 4, multiple=False) == "A"


@pytest.mark.parametrize(
    ("text", "letters"),
    [
        ("答案：A", None),
        ("答案：A、", None),
        ("答案：A、C和", None),
        ("答案：[A]、", None),
        ("答案：\nA. 河南\n", None),
        ("答案：\nA. 河南。\nC. 山", None),
        ("A正确。B错误。C", None),
        ("答案是B。不对，答案应该是", None),
        ("答案是B。不对，答案应该是A、", None),
        ('{"answer": ["A", "C"', None),
        ('{"answer": ["A", "C"], "reason": "因', "AC"),
        ('{"answer": "AC", "reason": "因', "AC"),
        ("答案：A、C。解析：B项", "AC"),
        ("AC\n解析：B项", "AC"),
        (r"\boxed{AC} 因", "AC"),
    ],
)
def test_a_cut_reply_counts_only_with_its_answer_closed(text, letters):
    assert extract_answer(text, 4, multiple=True, cut=True) == letters


FORMS = ["{}\n", "答案：{}。", "故选**{}**。", "The answer is {}.\n", r"\boxed{{{}}}", '{{"answer": "{}"}}']
chosen = st.lists(st.sampled_from("ABCDEFG"), min_size=1, unique=True)


@given(chosen, st.sampled_from(["", "、", ", ", " ", "和", " and "]), st.sampled_from(FORMS))
def test_any_list_is_read_whole_and_no_cut_reads_a_part_of_it(letters, separator, form):
    text = f"<think>答案是H。</think>{form.format(separator.join(letters))}理由如下"
    expected = "".join(sorted(letters))
    assert extract_answer(text, 8, multiple=True) == expected
    cuts = {extract_answer(text[:end], 8, multiple=True, cut=True) for end in range(len(text) + 1)}
    assert cuts == {None, expected}


PIECES = [*'ABCEI、，。.:()[]{}"\n *', "答案", "选", "正确", "错误", "answer is ", "</think>", r"\boxed{"]


@given(st.lists(st.sampled_from(PIECES)).map("".join), st.integers(2, 5), st.booleans(), st.booleans())
def test_an_answer_is_always_a_set_of_the_options(text, options, multiple, cut):
    if (letters := extract_answer(f"答案：{text}", options, multiple=multiple, cut=cut)) is not None:
        assert letters == "".join(sorted(set(letters) & set("ABCDE"[:options])))
        assert len(letters) == 1 or (multiple and letters)


@pytest.mark.parametrize("loop", ["A、", "答案", "答案A错", " ", "\n", "(", '{"a":', "A. 甲\n", "**"])
def test_an_answer_is_found_after_a_model_has_looped(loop):
    assert extract_answer(f"{loop * 5000}}}。故选B。", 4, multiple=True) == "B"


@pytest.mark.parametrize("loop", ["B项错误。", "不对,", '"', "“", "(", "如果", "the last one "])
def test_a_loop_after_the_answer_does_not_hide_a_withdrawal(loop):
    assert extract_answer(f"答案：A。{loop * 2000}\n\n看来得填C。", 4, multiple=False) in (None, "C")


@pytest.mark.parametrize("markup", ['<b id="x">曰</b>', "<c/>", r"\d", "x_b", "?q=c&d"])
def test_a_small_letter_in_markup_is_no_option(markup):
    assert extract_answer(f"答案：A\n{markup}", 4, multiple=False) == "A"
