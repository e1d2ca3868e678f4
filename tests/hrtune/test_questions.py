import json
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from saved_as import any_text, lines, objects, tables, write

from closeread.overlap import letters
from hrtune.chains import Premise, Row, format_chain, parse_chain
from hrtune.files import TINY, read_files, read_hrbench
from hrtune.hrbench import split_by_year, write_hrbench
from hrtune.instructions import write_alpaca
from hrtune.lessons import DEDUCE, INTERPRET, make_lessons
from runkit.errors import UserError
from runkit.files.splits import hold_out

TALK = [{"role": "user", "content": "问"}, {"role": "assistant", "content": "答"}]
BOTH = ["interpretation", "deduction"]
CHAIN = "甲（史料2）+ 乙（史料1）-> 丙（推论1）\n推论1 + 丁（史料1、3）-> 戊（选项A正确）"
ROWS = (
    Row((Premise("甲", (2,)), Premise("乙", (1,))), "丙", 1),
    Row((Premise("", (), (1,)), Premise("丁", (1, 3))), "戊", None, ("A", True)),
)


def parse(text, sources=3):
    return parse_chain([(f"line {n}", line) for n, line in enumerate(text.split("\n"), 1)], sources)


@pytest.fixture(scope="module")
def tiny():
    return read_hrbench(TINY)


@pytest.fixture(scope="module")
def samples(shared_data, tmp_path_factory):
    paper = (shared_data.parent / "papers/hrbench-hrtuning.txt").read_text(encoding="utf-8")
    appendix = paper[paper.rindex("A.4.1 SAMPLE #1") : paper.rindex("ACKNOWLEDGEMENTS & RESEARCH")]
    return read_hrbench(write(tmp_path_factory.mktemp("paper"), "samples.txt", appendix))


def test_the_papers_three_samples_parse(samples):
    assert [(len(q.sources), q.answer) for q in samples] == [(13, "ABCD"), (10, "ABCD"), (5, "AD")]
    assert [[len(chain) for chain in q.chains] for q in samples] == [[2, 3, 3, 3], [3, 4, 3, 3], [1] * 4]
    wrapped, comma = samples[0].chains[0][1], samples[2].chains[3][0]
    assert [(p.sources, p.deductions) for p in wrapped.premises] == [((), (1,)), ((1,), ()), ((13,), ())]
    assert [premise.sources for premise in comma.premises] == [(1,), (5,)] and "嘉靖" in samples[2].stem
    assert make_lessons(samples, samples, BOTH, True)[1] == {
        "used": 16,
        "option": 12,
        "deduction": 0,
        "numbered": 0,
    }


@pytest.mark.parametrize(
    "text",
    [
        CHAIN,
        CHAIN.replace("（", " (").replace("）", ") "),
        CHAIN.replace("+", "，"),
        CHAIN.replace("+", "＋").replace("->", "→").replace("A", "Ａ").replace("2", "２"),
        "1. " + CHAIN.replace("\n", "。\n\n2. ").replace("1、3", "1，史料3"),
    ],
)
def test_a_chain_parses_however_it_is_typed(text):
    assert parse(text) == ROWS == parse(format_chain(ROWS))


def test_a_chain_may_be_wrapped_anywhere():
    assert all(parse(f"{CHAIN[:cut]}\n{CHAIN[cut:]}") == ROWS for cut in range(len(CHAIN)))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("1、3", "1、4", "line 2: row 2 of the chain cites 史料4, and there are 3 sources"),
        ("史料2", "史料0", "line 1: row 1 of the chain cites 史料0"),
        ("推论1 +", "推论2 +", "line 2: row 2 of the chain cites 推论2, which no earlier row concludes"),
        ("乙（史料1）", "推论1", "line 1: row 1 of the chain cites 推论1"),
        ("乙", "推论9表明乙", "line 1: row 1 of the chain cites 推论9"),
        ("丙", "丙（史料7）", "line 1: row 1 of the chain cites 史料7"),
        ("乙（史料1）", "乙", "line 1: row 1 of the chain has a premise that cites nothing"),
        ("（推论1）", "", "line 1: row 1 of the chain does not end in a label"),
        ("选项A正确", "推论1", "line 2: row 2 of the chain concludes 推论1 a second time"),
        ("-> 戊", "戊", "line 2: row 2 of the chain has no ->"),
        pytest.param("丙", "丙" * 20_000, "the limit is 20,000", id="long"),
    ],
)
def test_a_faulty_chain_is_pointed_at(old, new, message):
    with pytest.raises(UserError, match=message):
        parse(CHAIN.replace(old, new))


PIECES = ["甲", "（史料1）", "推论1", "（推论1）", "->", "（选项B错误）", "- ", "1. ", *"+，和\n（ "]
fragments = st.lists(st.sampled_from(PIECES), max_size=5).map("".join)


@given(fragments, fragments)
@example("，- ", "")
def test_any_text_is_a_chain_that_round_trips_or_an_error_with_its_line(before, after):
    try:
        rows = parse(f"{before}乙（史料2）-> 丙{after}")
    except UserError as error:
        assert str(error).startswith("line ")
    else:
        assert parse(written := format_chain(rows)) == rows
        assert written.count("甲") == (before + after).count("甲")


def test_a_long_citation_that_is_never_closed_is_refused():
    with pytest.raises(UserError, match="cites nothing"):
        parse(f"甲（史料1{'、 1' * 200} -> 乙")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"answer": 1}, "'1' is not a letter from A to B or"),
        ({"answer": [0, 1]}, "'01' is not a letter from A to B or"),
        ({"options": ["丙"] * 27, "answer": "丙"}, "has 27 option"),
    ],
)
def test_an_answer_is_letters_among_at_most_26(tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        read_hrbench(
            write(tmp_path, "q.json", lines([{"sources": ["甲"], "options": ["丙", "丁"]} | change]))
        )


def test_questions_read_the_same_however_they_were_saved(tiny, tmp_path):
    text = TINY.read_text(encoding="utf-8")
    markdown = (
        text.replace("不定项", "---\n\n## 不定项").replace("\nA.", "\n- A.").replace("选项：", "**选项:**")
    )
    for name, variant in [
        *any_text(text),
        ("late-label", text.replace("难度：1\n", "", 1).replace("正确答案", "难度：1\n正确答案", 1)),
        ("markdown", markdown.replace("\n", "\n\n")),
    ]:
        assert read_hrbench(write(tmp_path, f"{name}.md", variant)) == tiny, name
    write_hrbench(tmp_path / "own.jsonl", tiny[:2])
    records = [json.loads(line) for line in (tmp_path / "own.jsonl").read_bytes().splitlines()]
    cells = [
        [json.dumps(v, ensure_ascii=False) if isinstance(v, list) else v for v in r.values()] for r in records
    ]
    for name, variant in [*objects(records), *tables(list(records[0]), cells)]:
        assert read_hrbench(write(tmp_path, name, variant)) == tiny[:2], name
    with pytest.raises(UserError, match="line 1: format version 2 needs a newer release"):
        read_hrbench(write(tmp_path, "new.jsonl", lines([records[0] | {"format_version": 2}])))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("（史料2）", "（史料9）", "line 21: row 1 of the chain cites 史料9, and there are 4"),
        ("史料3：", "史料5：", "line 11: expected 史料3, found 史料5"),
        ("正确答案：AB", "正确答案：AE", "line 18: the answer 'AE'"),
        (
            "正确答案：AB",
            "正确答案：A",
            "line 5: the chain of option B concludes 选项B正确, and the answer is A",
        ),
        ("选项：", "下列哪些说法是错误的？\n选项：", "line 13: this reads as part of the last source"),
        ("年份：2021", "年份：去年", "line 5: year must be a whole number"),
        ("\n\n不定项选择题\n论文：汉初", "\n论文：汉初", r"line \d+: a second 选项"),
    ],
)
def test_a_faulty_question_is_named_by_its_file_and_line(tmp_path, old, new, message):
    with pytest.raises(UserError, match=f"q.txt, {message}"):
        read_hrbench(write(tmp_path, "q.txt", TINY.read_text(encoding="utf-8").replace(old, new, 1)))


def test_each_set_has_the_papers_form(tiny):
    chain = parse(CHAIN.replace("-> 戊", "-> 己（推论2）\n推论2 -> 戊"))
    question = replace(
        tiny[0], sources=("一", "二", "三"), options=("仁", "义"), answer="A", chains=(chain, ROWS[:1])
    )

    def made(sets, cite=True):
        lessons, counts = make_lessons([question], [question], sets, cite)
        assert counts == {"used": 1, "deduction": 1, "option": 2, "numbered": 0}
        return [tuple(text for _, text in lesson.turns) for lesson in lessons]

    asked = f"{DEDUCE}\n史料1：\n二\n\n史料2：\n一"
    assert made(["interpretation"]) == [(f"{INTERPRET}\n二", "甲"), (f"{INTERPRET}\n一", "乙")]
    assert made(["deduction"]) == [(asked, "甲（史料1） + 乙（史料2） -> 丙（推论）")]
    assert made(["deduction"], cite=False) == [(asked, "甲 + 乙 -> 丙（推论）")]
    assert made(BOTH) == made(["interpretation"]) + made(["deduction"])


def test_no_options_text_reaches_the_training_data(tiny, tmp_path):
    """Not even a scored question's, from an early row or a source, or with other punctuation."""
    text = TINY.read_text(encoding="utf-8").replace(
        "身份高低改由功劳决定", tiny[9].options[3].replace("对", "，对")
    )
    text = text.replace("平民私斗要本人受刑", tiny[0].options[0]).replace(
        "自天子不能", tiny[1].options[1] + "自天子不能"
    )
    questions = read_hrbench(write(tmp_path, "q.txt", text))
    lessons, counts = make_lessons(questions[:7], questions, BOTH, True)
    trained = [letters(text) for lesson in lessons for _, text in lesson.turns]
    assert counts["used"] == 28 - 4
    assert not [
        option for q in questions for option in q.options if any(letters(option) in t for t in trained)
    ]


def test_neither_a_label_nor_brevity_nor_prose_gets_a_row_past_the_filters(tmp_path):
    rows = [
        "甲（史料1）-> 财政由匮乏转为充足",
        "甲（史料1）-> 加强了集权",
        "由推论1可知甲（史料1）-> 乙",
        "史料1表明甲（史料1）-> 乙",
        "同年（史料1）-> 乙",
    ]
    chain = "".join(f"{row}（推论{number}）" for number, row in enumerate(rows, 1)) + "推论1 -> 丙"
    record = {"sources": ["一"], "options": ["A. 财政由匮乏转为充足", "B. 1898年"], "answer": "A"}
    records = [record | {"chains": [chain, "甲（史料1）-> 丁"]}, record | {"options": ["加强了集权", "否"]}]
    questions = read_hrbench(write(tmp_path, "q.jsonl", lines(records)))
    lessons, counts = make_lessons(questions[:1], questions, ["interpretation"], True)
    assert (
        counts == {"used": 1, "option": 4, "deduction": 1, "numbered": 1} and lessons[0].turns[1][1] == "同年"
    )


def test_no_paper_is_on_two_sides(tiny):
    train, test = split_by_year(tiny, 2024, "year")
    assert (len(train), len(test), sum(q.difficulty == 3 for q in test)) == (7, 3, 2)
    lessons = make_lessons([*train, replace(test[0], paper=train[0].paper)], tiny, BOTH, True)[0]
    trained, held = ({lesson.group for lesson in part} for part in hold_out(lessons, 0.4))
    assert held and not trained & held and len(trained | held) == 7
    with pytest.raises(UserError, match="its paper is of 2024, but of 2021 at"):
        split_by_year([*train, replace(test[0], paper=f" {train[0].paper}")], 2024, "year")
    with pytest.raises(UserError, match="has no year to split by"):
        split_by_year([replace(test[0], year=None)], 2024, "year")


def test_instructions_read_alike_in_every_form_and_survive_being_written(tmp_path):
    turns = [
        ("system", "简答"),
        ("user", "何为仁"),
        ("assistant", "爱人"),
        ("user", "译\n学而"),
        ("assistant", "学习"),
    ]
    names = {"system": "system", "user": "human", "assistant": "gpt"}
    forms = [
        {
            "system": "简答",
            "history": [["何为仁", "爱人"]],
            "instruction": "译",
            "input": "学而",
            "output": "学习",
        },
        {"messages": [{"role": role.title(), "content": text} for role, text in turns]},
        {"conversations": [{"from": names[role], "value": text} for role, text in turns]},
    ]
    for name, text in objects(forms):
        conversations = read_files([write(tmp_path, name, text)])[1]
        assert [list(conversation.turns) for conversation in conversations] == [turns] * 3, name
    write_alpaca(tmp_path / "out.json", conversations)
    assert read_files([tmp_path / "out.json"])[1] == conversations
    for name, text in tables(["instruction", "input", "output"], [["何为仁", "", "爱人"]]):
        conversations = read_files([write(tmp_path, name, text)], ignore=["Who, if anyone?"])[1]
        assert [list(c.turns) for c in conversations] == [turns[1:3]], name


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"instruction": "问", "output": " "}, "output is empty"),
        ({"prompt": "问"}, "no field instruction"),
        ({"messages": [{"role": "user", "content": "问"}]}, "the assistant end"),
        ({"messages": [{"role": "assistant", "content": "查", "tool_calls": [1]}]}, "tool calls"),
        ({"messages": []}, "found none"),
        ({"messages": [{"role": "tool", "content": "问"}]}, "message 1: the role 'tool'"),
        ({"instruction": "问", "output": "#N/A"}, "#N/A stands for a missing value"),
        ({"instruction": "问", "input": "#REF!", "output": "答"}, "#REF! stands for a missing value"),
        ({"instruction": "问", "output": "\ufffd\ufffd答\ufffd"}, "mostly replacement characters"),
        ({"instruction": "译", "古文": "学而", "output": "答"}, r"古文 holds '学而'.*data.ignore=\[古文\]"),
        ({"instruction": "译", "source": "学而，习之。", "output": "答"}, "source holds"),
        ({"messages": TALK, "tools": [{"name": "查"}]}, "tools holds"),
        ({"messages": TALK, "output": "另答"}, "output holds"),
        (
            {"messages": [TALK[0], TALK[1] | {"reasoning_content": "想"}]},
            "message 2: reasoning_content holds",
        ),
        ({"messages": [TALK[0], TALK[1] | {"loss": False}]}, "message 2: loss holds"),
        ({"messages": [TALK[0], TALK[1] | {"weight": 0.5}]}, "a weight other than 1"),
    ],
)
def test_a_faulty_instruction_is_named_by_its_line(tmp_path, record, message):
    with pytest.raises(UserError, match=f"a.jsonl, line 1.*{message}"):
        read_files([write(tmp_path, "a.jsonl", lines([record]))])


def test_an_input_is_read_under_its_chinese_name_and_other_fields_are_named(tmp_path, caplog):
    caplog.set_level("INFO")
    path = write(
        tmp_path, "a.csv", "id,instruction,输入,output,source,备注,提示\nq1,译,学而,学习,论语,已校,短\n"
    )
    assert read_files([path], ignore=["提示"])[1][0].turns == (("user", "译\n学而"), ("assistant", "学习"))
    assert "unused fields: 提示, id, source, 备注\n" in caplog.text
    repeats = {"prompt": "问", "messages": TALK, "tools": []}
    assert len(read_files([write(tmp_path, "a.jsonl", lines([repeats]))])[1]) == 1


def test_a_folder_with_test_questions_is_scored_on_those_alone(tiny, tmp_path):
    write_hrbench(tmp_path / "train.jsonl", tiny[2:])
    write_hrbench(tmp_path / "test.jsonl", tiny[:2])
    assert read_hrbench(tmp_path) == tiny[:2]
