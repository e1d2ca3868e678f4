import csv
import io
import re
from dataclasses import replace

import openpyxl
import pytest
from pages import (
    MARKUP,
    QUESTIONS,
    at,
    choose,
    downloaded,
    open_as,
    press,
    refused,
    upload,
)
from playwright.sync_api import expect

from closeread.questions import write_questions
from closeread.reviews import Outcome, read_reviews

pytestmark = pytest.mark.slow

TABLE = "passage,question,A,B,answer\n文,一问,甲,乙,A\n文,二问,甲,乙,{}\n"


def exported(page):
    return list(csv.DictReader(io.StringIO(downloaded(page, "Export everyone's reviews"))))


def editing(page):
    page.get_by_role("button", name="Edit the question").click()
    return page


def test_questions_are_accepted_edited_rejected_and_exported(app, visit):
    page = open_as(visit("review"), "@李")
    expect(page.locator(".option.right")).to_have_text(re.compile("B喜悦"))
    page.get_by_role("radio", name="3", exact=True).first.check()
    page.get_by_role("radio", name="2", exact=True).last.check()
    page.get_by_label("Comment").fill('=HYPERLINK("/fetched")')
    press(page, "Accept")
    at(page, 2)
    page.get_by_role("button", name="Accept").dispatch_event("click", {"detail": 2})  # of a double click
    [[first], [], []] = read_reviews(app.reviews, QUESTIONS)
    assert (first.verdict, first.difficulty, first.reliability) == ("accept", 3, 2)
    expect(page.locator(".passage, .stem, .option .text")).to_have_text(
        [QUESTIONS[1].passage, QUESTIONS[1].stem, *QUESTIONS[1].options]
    )

    press(page, "Save edit")
    refused(page, "Nothing has changed")
    editing(page)
    page.get_by_label("Option C").fill("丙\n又一行")
    page.get_by_label("A", exact=True).check()
    press(page, "Accept")
    refused(page, "You have changed the question")
    press(page, "Next")
    refused(page, "Your changes are not saved")
    press(page, "Save edit")
    refused(page, "one right option each")
    page.get_by_label("C", exact=True).uncheck()
    press(page, "Save edit")
    at(page, 3)
    press(page, "Reject")
    expect(page.locator(".progress")).to_contain_text("has done all 3")
    _, [second], [third] = read_reviews(app.reviews, QUESTIONS)
    assert (second.edit.options, second.edit.answer) == ((f"甲{MARKUP}", "=1+1", "丙\n又一行"), "A")
    assert (third.verdict, third.difficulty, third.comment) == ("reject", None, "")
    press(page, "Previous")
    expect(page.locator(".decided")).to_have_text("You edited this.")

    rows = exported(page)
    assert [row["verdict"] for row in rows] == ["accept", "edit", "reject"]
    assert (rows[0]["reviewer"], rows[0]["comment"]) == ("'@李", '\'=HYPERLINK("/fetched")')


def test_two_reviewers_work_at_once_and_a_restart_loses_nothing(app, visit):
    first, second = open_as(visit("review"), "甲"), open_as(visit("review"), "乙")
    press(first, "Next")
    at(first, 2)
    press(first, "Accept")
    press(second, "Reject")
    at(first, 3)
    at(second, 2)
    second.get_by_label("Comment").fill("重启之前")

    app.start(*app.usual)
    press(second, "Accept")  # on the page that was left open
    at(second, 3)
    assert app.saved() == [[("乙", "reject")], [("甲", "accept"), ("乙", "accept")], []]
    assert read_reviews(app.reviews, QUESTIONS)[1][1].comment == "重启之前"
    first.bring_to_front()
    first.reload()
    expect(first.get_by_label("Your name")).to_have_value("乙")  # the last to use this browser
    open_as(first, " 甲 ", question=3)

    first.get_by_label("Your name").fill("乙")
    press(first, "Accept")
    refused(first, "the name has changed")
    first.get_by_label("Your name").fill("甲")
    write_questions(app.file, [*QUESTIONS[:2], replace(QUESTIONS[2], answer="B")])
    press(first, "Accept")
    refused(first, "this question has changed")
    assert app.saved()[2] == []


def test_a_second_persons_rewording_keeps_the_first_ones_corrected_answer(app, visit):
    second = editing(open_as(visit("review"), "乙"))
    second.get_by_label("Question", exact=True).fill("改问")
    first = editing(open_as(visit("review"), "甲"))
    first.get_by_label("B", exact=True).uncheck()
    first.get_by_label("C", exact=True).check()
    press(first, "Save edit")
    at(first, 2)

    press(second, "Save edit")
    refused(second, "an edit has changed this question")
    expect(second.locator(".option.right")).to_contain_text("劝说")
    expect(second.locator(".edited")).to_contain_text(re.compile(r"甲 edited it[^*]*Answer B"))
    expect(second.get_by_label("Question", exact=True)).to_have_value("改问")
    press(second, "Save edit")
    at(second, 2)
    edit = Outcome(read_reviews(app.reviews, QUESTIONS)[0]).edit
    assert (edit.question, edit.answer) == ("改问", "C")
    press(first, "Previous")
    expect(first.locator(".stem")).to_have_text("改问")


def test_two_identical_rows_have_a_decision_each(app, visit):
    write_questions(app.file, rows := [QUESTIONS[0], QUESTIONS[0], QUESTIONS[2]])
    press(page := open_as(visit("review"), "甲"), "Accept")
    at(page, 2)
    press(page, "Reject")
    at(page, 3)
    assert app.saved(rows) == [[("甲", "accept")], [("甲", "reject")], []]


def test_a_corrected_file_keeps_its_reviews_and_export_follows_the_keyboard(app, visit, tmp_path):
    press(page := open_as(visit("review"), "甲"), "Reject")
    at(page, 2)
    (table := tmp_path / "题.csv").write_text(TABLE.format("A"), encoding="gbk")
    upload(page, "Add a file", table)
    refused(page, "题.csv, line 2: not UTF-8: save the file as UTF-8, or choose its encoding on this page")
    choose(page, "encoding", "GBK")
    upload(page, "Add a file", table)
    expect(page.locator(".stem")).to_have_text("一问")
    press(page, "Accept")
    at(page, 2)
    press(page, "Reject")
    expect(page.locator(".progress")).to_contain_text("has done all 2")

    corrected = openpyxl.Workbook()
    for line in TABLE.format("B").splitlines():
        corrected.active.append(line.split(","))
    corrected.save(tmp_path / "改过的题.xlsx")
    upload(page, "Add a file", tmp_path / "改过的题.xlsx")
    expect(page.locator(".progress")).to_contain_text(
        "甲 has done 1. 1 of its questions came with earlier reviews"
    )
    assert [(row["question"], row["verdict"]) for row in exported(page)] == [("一问", "accept")]

    (menu := page.get_by_label("Questions", exact=True)).fill("built")
    menu.press("ArrowDown")
    menu.press("Enter")
    expect(page.locator(".progress")).to_contain_text("Question 2 of 3")
    assert [(row["id"], row["verdict"]) for row in exported(page)] == [("q1", "reject")]
