import json
import re
from dataclasses import replace

import pytest
from pages import MARKUP, QUESTIONS, at, open_as, press, refused, upload
from playwright.sync_api import expect

from closeread.questions import write_questions

pytestmark = pytest.mark.slow


def test_the_right_answer_does_not_reach_a_blind_page(app, visit):
    """The same bytes arrive whichever option is right."""

    def relay(route):
        streams.append((response := route.fetch()).text())
        route.fulfill(response=response)

    def received():
        with page.expect_response(re.compile("queue/data")):
            press(page, "Open")
        messages = [json.loads(line[5:]) for line in streams.pop().split("\n") if line[:5] == "data:"]
        return [message["output"]["data"] for message in messages if message["msg"] == "process_completed"]

    page, streams = open_as(visit("answer"), "丙"), []
    page.route(re.compile("queue/data"), relay)
    before = received()
    other = replace(
        QUESTIONS[0], answer="D", translation="别译", tags={"hint": "D"}, background={"chain": "D"}
    )
    write_questions(app.file, [other, *QUESTIONS[1:]])
    assert received() == before
    assert "喜悦" in json.dumps(before, ensure_ascii=False)
    write_questions(app.file, QUESTIONS)
    page.unroute_all()

    press(page, "Save answer")
    refused(page, "Choose an option first")
    page.get_by_role("radio", name="C. 劝说").check()
    press(page, "Save answer")
    at(page, 2)
    assert app.saved() == [[("丙", "C")], [], []]
    expect(page.locator(".passage, .stem")).to_have_text([QUESTIONS[1].passage, QUESTIONS[1].stem])
    expect(page.locator(".choices label:visible")).to_have_text([f"A. 甲{MARKUP}", "B. =1+1", "C. 丙"])
    expect(page.get_by_role("radio", checked=True)).to_have_count(0)


def test_an_uploaded_table_is_reviewed_and_answered_with_several_options(app, visit, tmp_path):
    table = tmp_path / "${oc.env:HOME} 题,=.CSV"
    table.write_text(
        "passage;question;A;B;C;answer\n;一问;甲;乙;丙;A\n;二问;甲;乙;丙;E\n", encoding="utf-8-sig"
    )
    page = open_as(visit("review"), "丁")
    upload(page, "Add a file", {"name": "大.csv", "mimeType": "text/csv", "buffer": b"x" * (2**20 + 1)})
    refused(page, "exceed the maximum allowed size of 1")
    upload(page, "Add a file", table)
    refused(page, "line 3: the answer 'E'")
    table.write_text(
        "passage;question;A;B;C;answer\n;一问;甲;乙;丙;A\n;二问;甲;乙;丙;BC\n", encoding="utf-8-sig"
    )
    upload(page, "Add a file", table)
    expect(page.locator(".stem")).to_have_text("一问")
    press(page, "Accept")
    at(page, 2)

    page.get_by_role("link", name="Answer").click()
    expect(page.get_by_role("heading", name="Answer")).to_be_visible()
    open_as(page, "丁", question=2)  # the first is one whose answer they have seen
    page.get_by_role("checkbox", name="C. 丙").check()
    page.get_by_role("checkbox", name="A. 甲").check()
    press(page, "Save answer")
    expect(page.get_by_text("You answered AC")).to_be_visible()
    press(page, "Previous")
    at(page, 1)
    page.get_by_role("checkbox", name="A. 甲").check()
    press(page, "Save answer")
    refused(page, "cannot answer it blind")
    [reviews] = app.run_dir.glob("sets/*/reviews.jsonl")
    assert [json.loads(line).get("answer") for line in reviews.read_text("utf-8").splitlines()] == [
        None,
        "AC",
    ]
