import json
from collections import Counter
from dataclasses import replace

import pytest
from saved_as import lines, objects, table, tables, workbook, write

from closeread.overlap import find_overlap, group_copies
from closeread.questions import Question
from closeread.sources import read_questions, unanswered
from runkit.errors import UserError
from runkit.files.records import Record

PASSAGE, STEM = "子曰：学而时习之，不亦说乎？", "“说”的意思是"
OPTIONS = ["讲话", "喜悦", "劝说", "A、B 都对"]
QUESTION = Question("", STEM, tuple(OPTIONS), "B", PASSAGE)
OURS = {"passage": PASSAGE, "question": STEM, "options": OPTIONS, "answer": "B"}
LETTERED = [f"{letter}．{option}" for letter, option in zip("ABCD", OPTIONS, strict=True)]
NCR = {"Content": PASSAGE, "Questions": [{"Question": STEM, "Choices": LETTERED, "Answer": "B"}]}


def read(tmp_path, *records):
    return read_questions(write(tmp_path, "q.jsonl", lines(records)))


@pytest.mark.parametrize(
    "record",
    [
        *(OURS | {"answer": answer} for answer in ("B", " b", "Ｂ", "(B)", "喜悦")),
        OURS | {"options": dict(zip("ABCD", OPTIONS, strict=True))},
        NCR,
        {"x": 1, "text": PASSAGE, "question": STEM, "label": 2}
        | {f"choice{i}": o for i, o in enumerate(OPTIONS, 1)},
        {"content": PASSAGE, "questions": [{"question": STEM, "choice": LETTERED, "answer": "B"}]},
        {"article": PASSAGE, "question": STEM, "answer": "1"}
        | {f"option{i}": o for i, o in enumerate(OPTIONS)},
        {"origin": PASSAGE, "idiom": STEM, "options": OPTIONS, "label": "B"},
        {"version": "1", "data": [{"context": PASSAGE, "qas": [OURS]}]},
    ],
)
def test_every_layout_gives_the_same_question(tmp_path, record):
    assert read(tmp_path, record) == [QUESTION]


def test_the_whole_file_tells_whether_its_numbers_count_from_0_or_1(tmp_path):
    def answers(*given):
        return "".join(q.answer for q in read(tmp_path, *(OURS | {"answer": answer} for answer in given)))

    assert answers(1, "3", 0.0, "C") == answers(2, "4", 1.0, "C") == "BDAC"
    with pytest.raises(UserError, match=r"line 2: the answer '4' is not .* a number from 0 to 3"):
        answers(0, 4)


def test_questions_read_the_same_however_they_were_saved(tmp_path):
    rows = [[PASSAGE, STEM, *OPTIONS, "B"], [PASSAGE, STEM, *OPTIONS[:3], "", "A, C"]]
    for name, text in tables(["passage", "question", *"ABCD", "answer"], rows):
        other = replace(QUESTION, options=tuple(OPTIONS[:3]), answer="AC")
        assert read_questions(write(tmp_path, name, text)) == [QUESTION, other], name
    for name, text in objects([NCR, NCR]):
        assert read_questions(write(tmp_path, name, text)) == [QUESTION] * 2, name


def test_the_full_crisis_layout_keeps_its_translation_and_tags(tmp_path):
    record = {"cid": 7, "source": "ACRE", "difficulty": "hard", "context": PASSAGE, "qas": [OURS]}
    (question,) = read(tmp_path, record | {"tran_context_tyqw": "孔子说"})
    assert (question.id, question.translation) == ("7", "孔子说")
    assert question.tags == {"source": "ACRE", "difficulty": "hard"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"answer": "E"}, "'E' is not a letter from A to D"),
        ({"answer": 5}, "'5' is not a letter from A to D"),
        ({"answer": 2}, "may count from 0 or from 1"),
        ({"answer": ""}, "answer is empty"),
        ({"options": ["3", "2", "1"], "answer": "3"}, "may mean option A or C"),
        ({"options": {"A": "一", "C": "三", "D": "四"}}, "an option C, but one before it is missing"),
        ({"options": ["一"]}, r"1 option\(s\)"),
        ({"options": "一、二"}, "must be a JSON list"),
        ({"context": "另一段"}, "context holds '另一段', which is not read"),
        ({"E": "五"}, "e holds '五'"),
        ({"image": "a.png"}, "image holds"),
        ({"options": ["一", "#N/A"]}, "#N/A stands for a missing value"),
    ],
)
def test_a_bad_question_is_named_by_its_line(tmp_path, change, message):
    with pytest.raises(UserError, match=f"q.jsonl, line 2: .*{message}"):
        read(tmp_path, OURS, OURS | change)


def test_an_empty_option_keeps_its_place_and_is_reported(tmp_path, caplog):
    (question,) = read(tmp_path, OURS | {"options": ["", "喜悦", "劝说"]})
    assert (question.options[1], question.answer) == (
        "喜悦",
        "B",
    ) and "line 1: option A is empty" in caplog.text


def test_a_passage_under_an_unknown_name_is_not_taken_for_none(tmp_path):
    with pytest.raises(UserError, match="line 1: no field passage or"):
        read(tmp_path, {"story" if key == "passage" else key: value for key, value in OURS.items()})


def test_web_pages_give_their_whole_multiple_choice_questions(tmp_path, caplog):
    asked = {
        f"{STEM} A.讲话 B．喜悦C：劝说 D、解释": "B",
        "翻译这句话。": "孔子说",
        f"{STEM} A.讲话 C.劝说": "A",
    }
    page = {"context": PASSAGE, "question-answer": asked, "translation": "孔子说"}
    with caplog.at_level("INFO", "closeread"):
        (question,) = read_questions(write(tmp_path, "pages.json", json.dumps({"page": page})))
    assert (question.stem, question.options, question.answer) == (STEM, ("讲话", "喜悦", "劝说", "解释"), "B")
    assert "left out 2 questions" in caplog.text
    assert not read_questions(write(tmp_path, "pages.json", json.dumps({"http://www.yuwen360.com/1": page})))


def test_only_acres_pages_may_repeat_a_key(shared_data, tmp_path):
    assert read_questions(shared_data / "acre/3_DATASET/ACRC/original_data/dataset_1.json")
    own = '[{"passage": "", "question": "问", "options": ["甲", "乙"], "answer": "A", "answer": "B"}]'
    with pytest.raises(UserError, match="item 1: an object has the key 'answer' twice"):
        read_questions(write(tmp_path, "own.json", own))


@pytest.mark.parametrize(
    ("file", "count"),
    [
        ("acre/3_DATASET/ACRC/original_data/ancient.json", 1519),
        ("c3/data/c3-d-dev.json", 1825),
        ("cclue/data/mrc/test.csv", 435),
        pytest.param("wyweb/data/tasks/irc/dev.json", 5000, marks=pytest.mark.slow),
        ("wyweb/data/tasks/wywrc/dev.json", 432),
    ],
)
def test_public_sets_have_their_published_sizes(shared_data, file, count):
    assert len(read_questions(shared_data / file)) == count


@pytest.mark.slow
def test_crisis_has_its_published_answers_and_overlaps_acre(shared_data):
    crisis = read_questions(shared_data / "crisis/data/evidence_extraction_1_3.csv")
    assert Counter(question.answer for question in crisis) == {"A": 106, "B": 112, "C": 112, "D": 112}
    assert all(question.translation for question in crisis)
    acre = read_questions(shared_data / "acre/3_DATASET/ACRC/original_data/dataset_1.json")
    found = set().union(*find_overlap(acre, crisis))
    options = {option for question in acre for option in question.options if len(option) > 30}
    copied = {number for number, question in enumerate(crisis) if options & set(question.options)}
    assert len(copied) > 5 and copied <= found and len(found) < 100


def test_overlap_is_found_through_punctuation_script_and_excerpting(paragraphs):
    texts = [text for text, book in paragraphs if book == "孟子"]
    passage = "".join(texts[:12])
    test = [replace(QUESTION, passage=passage, options=tuple(texts[30:34]))]
    train = [
        replace(QUESTION, passage=passage.replace("，", ", ").replace("國", "国").replace("為", "为")),
        replace(QUESTION, passage="".join(texts[6:18])),
        replace(QUESTION, passage="译文", options=tuple(texts[33:29:-1])),
        replace(QUESTION, passage="".join(texts[12:24])),
    ]
    assert find_overlap(train, test) == [{0}, {0}, {0}, set()]
    original, copy, *others = (question.group for question in group_copies([*test, train[0], *train[2:]]))
    assert original == copy and len({original, *others}) == 3


@pytest.mark.parametrize("last", ["D.", "（D）", "D、", "选项D", "D选项", "Option D"])
def test_an_option_is_read_however_its_column_is_headed(tmp_path, last):
    rows = [["原文", "问题", *"ABC", last, "答案"], [PASSAGE, STEM, *OPTIONS, "B"]]
    assert read_questions(write(tmp_path, "q.csv", table(rows))) == [QUESTION]


def test_merged_passage_cells_are_filled_from_a_workbook_and_refused_in_csv(tmp_path):
    rows = [["passage", "question", *"ABCD", "answer"], *([p, STEM, *OPTIONS, "B"] for p in (PASSAGE, ""))]
    assert read_questions(workbook(tmp_path / "q.xlsx", ["A2:A3"], data=rows)) == [QUESTION] * 2
    with pytest.raises(UserError, match="line 3: the passage is empty below a row that has one"):
        read_questions(write(tmp_path, "q.csv", table(rows)))
    rows[2][0] = "无"
    assert read_questions(write(tmp_path, "q.csv", table(rows))) == [QUESTION, replace(QUESTION, passage="")]


def test_unread_fields_are_named_at_any_depth(tmp_path, caplog):
    caplog.set_level("INFO")
    read(tmp_path, {"author": "孔子", "context": PASSAGE, "qas": [OURS | {"解析": "通悦", "blank": ""}]})
    assert "q.jsonl: unused fields: author, 解析\n" in caplog.text


def test_a_question_that_is_to_be_answered_needs_no_answer():
    assert unanswered(Record("", OURS | {"answer": None})) == replace(QUESTION, answer="")
