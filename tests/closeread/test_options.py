import pytest

from closeread.options import keeps_its_order, read_options, reorder
from closeread.questions import Question
from runkit.errors import UserError


@pytest.mark.parametrize(
    "option",
    [
        *["以上都对", "以上说法均不正确", "包括以上三点", "前两项", "三者都是", "其余选项都不对"],
        *["A和B", "Ａ、Ｃ都对", "包括B和C", "AB", "All of the above", "A and B", "Both A and C"],
    ],
)
def test_an_option_that_refers_to_others_pins_the_order(option):
    question = Question("", "问", ("甲", "乙", "丙", option), "D")
    assert keeps_its_order(question) and reorder(question, range(4)) == question
    with pytest.raises(ValueError, match="cannot be moved"):
        reorder(question, [1, 0, 2, 3])


@pytest.mark.parametrize(
    "option", ["六十岁以上", "后主都听从了他", "33°C", "A poem about loss", "DNA", "I think so"]
)
def test_other_options_move_with_their_answers(option):
    moved = reorder(Question("", "问", ("甲", "乙", "丙", option), "AD"), [3, 2, 0, 1])
    assert (moved.options, moved.answer) == ((option, "丙", "甲", "乙"), "AC")


@pytest.mark.parametrize(
    "text",
    [
        "宋人\n\n楚人\r\n齐人\n",
        "A．宋人  B．楚人  C．齐人",
        "A.宋人B.楚人\nC.齐人",
        "（A）宋人 （B）楚\n  人 (C) 齐人",
        "Ａ、宋\n人\nB. 楚人\u3000C：齐人",
        "a) 宋人\tb) 楚人\tc) 齐人",
        "A 宋人 B 楚人\nC 齐人",
        "【A】宋人【B】楚人【C】齐人",
    ],
)
def test_typed_options_are_read_however_they_are_laid_out(text):
    assert read_options(text) == ("宋人", "楚人", "齐人")


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("A. 甲\nB. 乙\nC. A、B两项", ("甲", "乙", "A、B两项")),
        ("A、B两地相距很远\n乙", ("A、B两地相距很远", "乙")),
        ("A. A hare ran\ninto it\nB. A man waits", ("A hare ran into it", "A man waits")),
        ("A. 甲。\n乙。\nB. 丙", ("甲。乙。", "丙")),
        ("甲。\n乙", ("甲。", "乙")),
    ],
)
def test_what_only_looks_like_a_letter_or_a_break_stays_in_its_option(text, options):
    assert read_options(text) == options


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("A. 甲\nB. 乙\nD. 丁", "lettered A, B, D"),
        ("A. 甲 C. 丙\nB. 乙 D. 丁", "lettered A, C, B, D"),
        ("B. 乙\nC. 丙", "lettered B, C"),
        ("正确的是\nA. 甲\nB. 乙", "“正确的是” has no letter"),
        ("甲\nB. 乙", "“甲” has no letter"),
        ("A.\nB. 乙", "Option A is empty"),
        ("兔子撞上树\n桩死了。\n宋人守株。", "撞上树” may go on"),
        ("兔子撞上树桩，\n死了\n宋人守株", "树桩，” may go on"),
    ],
)
def test_typed_options_are_never_silently_relettered(text, cause):
    with pytest.raises(UserError, match=cause):
        read_options(text)
