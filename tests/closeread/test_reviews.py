import csv
import io
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from closeread.questions import Question
from closeread.reviews import (
    Edit,
    Outcome,
    Review,
    add_review,
    copy_reviews,
    occurrences,
    read_reviews,
    write_spreadsheet,
)
from runkit.errors import UserError

QUESTIONS = [Question(f"q{n}", f"问{n}", ("甲", "乙"), "A", "文") for n in range(3)]


def review(number, reviewer="李", verdict="accept", **fields):
    question = QUESTIONS[number]
    return Review(question=question.signature, id=question.id, reviewer=reviewer, verdict=verdict, **fields)


def test_reviews_that_are_added_at_once_are_all_kept(tmp_path):
    path, made = tmp_path / "reviews.jsonl", [review(0, f"人{n}") for n in range(8)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda one: add_review(path, one), made))
    assert set(read_reviews(path, QUESTIONS)[0]) == set(made)


def test_a_persons_last_decision_and_first_answer_count(tmp_path):
    path = tmp_path / "reviews.jsonl"
    made = [
        review(1),
        review(1, verdict="answer", answer="B"),
        review(1, verdict="reject", comment="一\u2028二"),
    ]
    for one in (*made, review(1, verdict="answer", answer="A")):
        add_review(path, one)
    assert read_reviews(path, QUESTIONS) == [[], made[1:], []]
    path.write_text(path.read_text("utf-8").replace('"reject"', '"maybe"'), "utf-8")
    with pytest.raises(UserError, match=r"reviews.jsonl, line 3: verdict"):
        read_reviews(path, QUESTIONS)


def test_the_spreadsheet_has_a_row_for_each_review(tmp_path):
    edit = Edit(passage="", question="改问", options=("丙", "丁"), answer="B")
    answers = [review(2, name, "answer", answer=letter) for name, letter in (("王", "A"), ("张", "B"))]
    reviews = [[review(0, verdict="edit", edit=edit, difficulty=3)], [], answers]
    write_spreadsheet(path := tmp_path / "reviews.csv", QUESTIONS, reviews)
    assert path.read_bytes().startswith(b"\xef\xbb\xbfnumber,")
    rows = csv.DictReader(io.StringIO(path.read_text("utf-8-sig")))
    assert [
        [row[name] for name in ("number", "correct", "difficulty", "options", "answer")] for row in rows
    ] == [
        ["1", "", "3", "A. 丙\nB. 丁", "B"],
        ["3", "1", "", "A. 甲\nB. 乙", "A"],
        ["3", "0", "", "A. 甲\nB. 乙", "A"],
    ]


def test_a_blind_answer_is_marked_by_the_corrected_key(tmp_path):
    corrected = Edit(**vars(QUESTIONS[0]) | {"question": QUESTIONS[0].stem, "answer": "B"})
    reviews = [review(0, "王", "answer", answer="B"), review(0, verdict="edit", edit=corrected)]
    write_spreadsheet(path := tmp_path / "reviews.csv", QUESTIONS[:1], [reviews])
    row = next(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))
    assert (row["chosen"], row["answer"], row["correct"]) == ("B", "B", "1")


@given(st.text("=+-@＝1a\"';, \t\r\n\u3000", min_size=1, max_size=8))
@example("=1+1")
@example("a;=1+1")
@example('a;"=1+1')
@settings(max_examples=150)
def test_no_cell_is_a_formula_whichever_separator_is_expected(tmp_path_factory, text):
    question = Question(text, text, (text, text), "A", text)
    path = tmp_path_factory.getbasetemp() / "formulas.csv"
    write_spreadsheet(path, [question], [[review(0, text, comment=text)]])
    written = path.read_bytes().decode("utf-8-sig")
    for separator in ",;\t":
        rows = csv.reader(io.StringIO(written, newline=""), delimiter=separator)
        assert not [cell for row in rows for cell in row if cell.strip().startswith(tuple("=+-@＝"))]
    [row] = csv.DictReader(io.StringIO(written, newline=""))
    assert row["comment"].replace("'", "") == text.replace("'", "")


def test_identical_rows_have_their_own_reviews_unless_a_review_names_no_row(tmp_path):
    path, same = tmp_path / "reviews.jsonl", QUESTIONS[0]
    rows = [same, QUESTIONS[1], same, renamed := replace(same, id="other")]
    assert occurrences(rows) == [1, 1, 2, 1]
    of_all, of_one = review(0, "王"), review(0, verdict="reject", occurrence=2)
    of_renamed = review(0, occurrence=1).model_copy(update={"id": "other"})
    for one in (of_all, of_one, of_renamed):
        add_review(path, one)
    assert "occurrence" not in path.read_text("utf-8").splitlines()[0]  # as release 0.1.0 wrote it
    assert read_reviews(path, rows) == [[of_all], [], [of_all, of_one], [of_all, of_renamed]]
    assert read_reviews(path, [renamed]) == [[of_all, of_renamed]]


def test_copied_reviews_are_those_of_the_same_questions_once_each_and_in_order(tmp_path):
    first, second, other = (
        review(number, verdict=verdict, time=f"2025-01-0{day}T00:00:00Z")
        for day, (number, verdict) in enumerate([(0, "accept"), (0, "reject"), (1, "accept")], 1)
    )
    for name, one in (("a", second), ("b", first), ("b", other), ("b", second)):
        add_review(tmp_path / name, one)
    corrected = [QUESTIONS[0], replace(QUESTIONS[1], answer="B")]
    copy_reviews([tmp_path / name for name in ("a", "b", "absent")], path := tmp_path / "c", corrected)
    assert len(path.read_text("utf-8").splitlines()) == 2
    assert read_reviews(path, corrected) == [[second], []]


def test_what_a_questions_reviews_come_to():
    old, new = (Edit(passage="", question=stem, options=("丙", "丁"), answer="B") for stem in "旧新")
    blind = review(0, "盲", "answer", answer="A", edit=old)
    edits = [review(0, "甲", "edit", edit=old, difficulty=3), review(0, "乙", "edit", edit=new, difficulty=2)]
    assert Outcome([blind]).state == "unreviewed"
    assert Outcome([blind, review(0)]).state == "accepted"
    assert Outcome([blind, review(0)], min_reviewers=2).state == "too_few_reviewers"
    assert Outcome([review(0, verdict="reject"), *edits], min_reviewers=9).state == "rejected"
    outcome = Outcome([*edits, review(0), blind])
    assert (outcome.state, outcome.edit, outcome.difficulty, outcome.reliability) == ("edited", new, 2, None)
