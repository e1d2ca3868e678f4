import re
import threading

import pytest
from history_papers import FALSE, TRUE, historian, paragraphs, passages, scan, typeset
from pages import PATIENCE, at, choose, open_as, press, refused, upload
from playwright.sync_api import expect

from closeread.sources import read_questions
from hrtune.files import read_hrbench

pytestmark = pytest.mark.slow


def test_a_paper_becomes_questions_that_are_reviewed(app, visit, llm, tmp_path):
    llm.script, page = historian, visit("paper")
    (large := tmp_path / "大.pdf").write_bytes(b"x" * (2**20 + 1))
    upload(page, "upload", large)
    refused(page, "exceed the maximum allowed size of 1")
    upload(page, "upload", scan(tmp_path / "扫描.pdf"))
    expect(page.get_by_role("note")).to_have_text(re.compile("^扫描.pdf: .*scan"))
    page.get_by_label("Year of publication").fill("1999")
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_label("Year of publication")).to_have_value("")
    upload(page, "upload", typeset(tmp_path / "${oc.env:HOME} 论,文='.PDF"))
    expect(page.get_by_role("note")).to_have_text(re.compile(r"about \d+ calls to tuned"))
    assert not llm.calls and not list(app.run_dir.glob("sets/*"))
    page.get_by_role("spinbutton").fill("2")
    press(page, "Make questions")
    expect(page.get_by_role("heading", level=2)).to_have_text(re.compile("^2 questions from .*论,文='.PDF"))
    [folder], calls = app.run_dir.glob("sets/*"), len(llm.calls)
    options = [option for q in read_questions(folder / "questions.jsonl") for option in q.options]
    expect(page.locator(".option .text")).to_have_text(options)
    assert all(option in TRUE or option.startswith(FALSE) for option in options)
    assert llm.calls[0].body["max_tokens"] == 4096

    reviewing = open_as(visit(page.locator(".prose a").get_attribute("href")), "戊")
    expect(reviewing.locator(".chain")).to_have_count(4)
    press(reviewing, "Reject")
    at(reviewing, 2)
    expect(reviewing.locator(".progress")).to_be_in_viewport()  # from the foot of a long question
    page.get_by_label("Year of publication").fill("2021")
    press(page, "Make questions")
    expect(page.get_by_text("It holds 1 (1 unreviewed)")).to_be_visible()
    assert [question.year for question in read_hrbench(folder / "hrbench.jsonl")] == [2021]
    assert len(llm.calls) == calls


def test_a_build_shows_its_progress_keeps_its_own_name_and_can_be_stopped(app, visit, llm, tmp_path):
    go_on = threading.Event()

    def slow_after_the_first(call):
        if len(llm.calls) > 1:
            go_on.wait(PATIENCE)
        return historian(call)

    llm.script, page = slow_after_the_first, visit("paper")
    heading = page.get_by_role("heading", level=2)
    upload(page, "upload", typeset(tmp_path / "甲.pdf"))
    expect(page.get_by_role("note")).to_contain_text("甲.pdf can be read")
    press(page, "Make questions")
    expect(page.locator(".progress")).to_contain_text(re.compile(r"0 of [2-9] replies"))
    press(page, "Stop")
    expect(page.locator(".progress")).to_contain_text("Stopping")
    go_on.set()
    expect(heading).to_have_text("甲.pdf is not finished")
    assert not list(app.run_dir.glob("sets/*/questions.jsonl"))

    go_on.clear()
    press(page, "Make questions")
    expect(heading).to_have_text("Making questions from 甲.pdf")
    page.get_by_role("button", name="Clear").click()
    upload(page, "upload", typeset(tmp_path / "乙.pdf", year=2020))
    expect(page.get_by_role("note")).to_contain_text("乙.pdf can be read")
    go_on.set()
    expect(heading).to_have_text("1 question from 甲.pdf")
    assert [call.prompt for call in llm.calls].count(llm.calls[0].prompt) == 1


def test_a_paper_in_gbk_that_gives_no_question_is_explained_in_plain_words(app, visit, llm, tmp_path):
    llm.script, page = lambda call: "我不明白。", visit("paper")
    (file := tmp_path / "论文.md").write_text("\n\n".join(paragraphs(passages())), encoding="gbk")
    upload(page, "upload", file)
    expect(page.get_by_role("note")).to_contain_text("choose its encoding on this page")
    choose(page, "encoding", "GBK")
    expect(page.get_by_role("note")).to_contain_text("论文.md can be read")
    press(page, "Make questions")
    expect(page.get_by_role("heading", level=2)).to_have_text("No questions from 论文.md")
    expect(page.locator(".dropped summary")).to_have_text(["Conclusions found in the paper: 1 left out"])
    explanation = " ".join(page.locator(".notice, .dropped").all_text_contents())
    assert "conclusion" in explanation and "_" not in explanation
