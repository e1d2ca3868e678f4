import pytest
from hypothesis import given
from hypothesis import strategies as st

from closeread.answers import extract_answer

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
