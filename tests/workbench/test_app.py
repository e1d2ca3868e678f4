"""The pages, in Chromium. Each test leaves its page's screenshot in its tmp_path."""

import csv
import io
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import weakref
from contextlib import ExitStack
from dataclasses import replace
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

import pytest
from history_papers import FALSE, TRUE, historian, scan, typeset
from playwright.sync_api import expect, sync_playwright
from scripted_server import completion, failure, scripted_server

from closeread.questions import Question, write_questions
from closeread.reviews import read_reviews
from closeread.sources import read_questions
from hrtune.files import read_hrbench
from rpgcm import fill_mask
from runkit.errors import UserError
from workbench.app import evidence
from workbench.app.server import serving
from workbench.app.shelf import Shelf
from workbench.app.workshop import Workshop
from workbench.cli import load_config
from workbench.recipes import run_recipe

# Its addresses are the app's own, so that nothing leaves the machine even if the text were to run.
MARKUP = (
    '<img src="/fetched"><b id="ran">曰</b> ![图](/fetched) [链](/fetched) **粗** &amp; $x$ '
    "${window.ran=1} {{value}} `q`"
)
PASSAGE = "子曰：“学而时习之，不亦说乎？有朋自远方来，不亦乐乎？人不知而不愠，不亦君子乎？”"
QUESTIONS = [
    Question(
        "q1", "“说”的意思是", ("说话", "喜悦", "劝说", "学说"), "B", PASSAGE, "孔子说：学了又按时温习……"
    ),
    Question("q2", f"问{MARKUP}", (f"甲{MARKUP}", "=1+1", "丙"), "C", f"文{MARKUP}", tags={"type": MARKUP}),
    Question("q3", "“愠”的意思是", ("恼怒", "温和"), "A", PASSAGE, background={"people": "孔子名丘"}),
]
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync"]
PATIENCE = 60_000  # milliseconds, on a machine that other tests share


class App:
    """One server on one port, which a test may start again with other settings."""

    def __init__(self, folder, *usual):
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        self.folder, self.usual, self.running, self.settings = folder, usual, ExitStack(), None
        self.run_dir, self.url = folder / "运行", f"http://127.0.0.1:{self.port}/"

    def start(self, *settings):
        self.running.close()
        self.config = load_config([f"run_dir={self.run_dir}", f"port={self.port}", *settings], "app")
        self.running.enter_context(serving(self.config, Shelf(self.config.data.path, self.run_dir)))
        self.settings = settings


@pytest.fixture(scope="module")
def llm():
    """A model that answers with whatever function a test gives it."""
    with scripted_server(lambda call: server.script(call)) as server:
        yield server


@pytest.fixture(scope="module")
def server(tmp_path_factory, small_rpgcm, llm):
    folder, before = tmp_path_factory.mktemp("app"), dict(os.environ)
    (folder / "built").mkdir()
    write_questions(folder / "built" / "questions.jsonl", QUESTIONS)
    usual = [f"model.name={small_rpgcm}", "llm.model=tuned", f"llm.base_url={llm.url}", "llm.retries=0"]
    app = App(folder, *usual, f"data.path={folder / 'built'}", "upload_mb=1", f"solver.encoder={small_rpgcm}")
    with app.running:
        yield app
    os.environ.clear()
    os.environ.update(before)


@pytest.fixture
def app(server, llm):
    """With its usual settings, and no review or upload yet."""
    server.file = server.folder / "built" / "questions.jsonl"
    server.reviews = server.file.with_name("reviews.jsonl")
    write_questions(server.file, QUESTIONS)
    server.reviews.unlink(missing_ok=True)
    shutil.rmtree(server.run_dir / "sets", ignore_errors=True)
    llm.calls.clear()
    if server.settings != server.usual:
        server.start(*server.usual)
    return server


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        is_root = os.geteuid() == 0
        with playwright.chromium.launch(
            executable_path=chromium, args=FLAGS, chromium_sandbox=not is_root
        ) as it:
            context = it.new_context(viewport={"width": 1200, "height": 800})  # one, for its cache of scripts
            context.set_default_timeout(PATIENCE)
            yield context


@pytest.fixture
def visit(browser, server, tmp_path):
    """A path -> its page. No page may ask another host for anything, or run or fetch what a text holds."""
    requested, pages = [], []

    def open_page(path):
        pages.append(page := browser.new_page())
        page.on("request", lambda request: requested.append(request.url))
        # What the server's policy blocks is never requested.
        page.on("console", lambda line: "Content Security" in line.text and requested.append(line.text))
        page.goto(server.url + path)
        expect(page.get_by_role("heading", level=1)).to_be_visible()
        return page

    yield open_page
    for number, page in enumerate(pages):
        page.bring_to_front()
        page.screenshot(path=tmp_path / f"page{number}.png", full_page=True)
        ran = page.evaluate(
            "localStorage.clear(), window.ran || document.querySelector('#ran, [href*=fetched]')"
        )
        page.close()
        assert not ran
    own = (server.url, "data:", "blob:")
    assert [url for url in requested if not url.startswith(own) or "fetched" in url] == []


def press(page, name):
    page.bring_to_front()  # or it is drawn once a second
    page.get_by_role("button", name=name, exact=True).click()


def refused(page, cause):
    toast = page.get_by_test_id("toast-body").filter(has_text=cause)
    expect(toast).to_be_visible()
    toast.get_by_test_id("toast-close").first.dispatch_event("click")


def sit(page, name, question=1):
    expect(page.get_by_role("note")).to_be_visible()
    page.get_by_label("Your name").fill(name)
    press(page, "Open")
    at(page, question)
    return page


def at(page, question):
    expect(page.locator(".progress")).to_contain_text(f"Question {question} of")


def upload(page, button, file):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(file)


def saved(app):
    reviews = read_reviews(app.reviews, QUESTIONS)
    return [[(review.reviewer, review.answer or review.verdict) for review in its] for its in reviews]


def test_a_sentence_shows_its_pieces_attention_and_filled_masks(app, visit, small_rpgcm):
    page = visit("sentence")
    box, text = page.get_by_role("textbox"), "情[MASK]<b>😀"
    box.fill("学" * 65)
    press(page, "Show")
    refused(page, "65 characters, and the limit is 64")
    box.fill(text)
    box.press("Enter")
    [candidates] = fill_mask(small_rpgcm, text)
    expect(page.locator(".candidates b")).to_have_text([character for character, _ in candidates])
    assert page.get_by_alt_text("The sentence's pieces").evaluate("image => image.naturalWidth") > 500
    labels = ["[CLS]", "情", "[MASK]", "<", "b", ">", "😀", "[SEP]"]
    expect(page.locator(".attention tr:first-child th")).to_have_text(labels)
    mean = page.locator(".attention").inner_html()
    page.get_by_label("Head").click()
    page.get_by_role("option", name="1").click()
    page.wait_for_function("mean => document.querySelector('.attention').innerHTML != mean", arg=mean)


def test_a_chat_has_a_memory_and_is_never_stored(app, visit, llm, test_cache):
    replies = iter(
        [f"<think>想</think>答{MARKUP}", failure(400, MARKUP), completion("其二", "length"), "新答"]
    )
    llm.script = lambda call: next(replies)
    page = visit("chat")
    box, turns = page.get_by_label("Message"), page.locator(".turns .text")
    box.fill(MARKUP)
    press(page, "Send")
    expect(turns).to_have_text([MARKUP, f"<think>想</think>答{MARKUP}"])
    box.fill("再问")
    press(page, "Send")
    refused(page, "![图](/fetched)")
    expect(box).to_have_value("再问")
    box.press("Shift+Enter")
    expect(page.get_by_role("log")).to_contain_text("Cut short")
    assert [message["content"] for message in llm.calls[-1].body["messages"]] == [
        MARKUP,
        f"答{MARKUP}",
        "再问",
    ]
    press(page, "New chat")
    expect(turns).to_have_count(0)
    box.fill(MARKUP)
    press(page, "Send")
    expect(turns).to_have_text([MARKUP, "新答"])
    files = [*app.run_dir.rglob("*.json"), *(test_cache / "llm").rglob("*.json")]
    assert not [file for file in files if "新答" in file.read_text(encoding="utf-8")]


def test_a_question_on_a_passage_shows_its_evidence_and_votes(app, visit, llm):
    def reader(call):
        if call.prompt.startswith("把下面的文言文"):
            waiting = "他于是放下农具守在那里，盼着再得到一只。这样的事不会再有，他自己却被全国的人取笑。"
            return f"宋国有个种田的人。兔子撞上树桩，折断脖子死了。{waiting}{MARKUP}"
        letters = re.findall(r"^([A-C])\. 宋人后来", call.prompt, re.M)
        return f"答案：{letters[-1]}\n{MARKUP}" if letters else "答案：B"

    llm.script = lambda call: failure(400, "太长") if len(call.prompt) > 20 else "OK"
    page = visit("evidence")
    press(page, "Ask")
    expect(page.get_by_role("heading", level=2)).to_have_text(re.compile("No answer: the calls failed.*太长"))
    llm.script, options = reader, page.get_by_label("Options")
    usual = options.input_value()
    options.fill("只有一项")
    press(page, "Ask")
    refused(page, "2 to 26 options")
    options.fill(f"{usual}{MARKUP}\n\n")
    press(page, "Ask")
    expect(page.get_by_role("heading", level=2)).to_have_text("Answer: C")
    expect(page.get_by_text("Votes:")).to_contain_text(
        "C in the order ABC, C in the order BCA, C in the order CAB"
    )
    expect(page.locator(".claim.right > .stem")).to_contain_text(MARKUP)
    first = page.locator(".claim").first.locator("> .quote .text")
    expect(first).to_contain_text(["田中有株，兔走触株，折颈而死。", "兔子撞上树桩，折断脖子死了。"])
    expect(page.locator("mark:has-text('折颈而死') + sup")).to_contain_text("A")


def test_the_evidence_shows_each_clauses_verdict_and_the_notes(llm, tmp_path):
    (tmp_path / "words.csv").write_text("word,annotation\n愠,<i>恼怒</i>\n", encoding="utf-8")
    settings = ["llm.model=tuned", f"llm.base_url={llm.url}", f"solver.dictionary={tmp_path / 'words.csv'}"]
    settings += [
        "solver.strategy=chain_of_thought",
        "solver.overlap=1",
        "solver.translate=false",
        "solver.unit=phrase",
    ]
    llm.script = lambda call: "1" if "【要核对的说法】\n人不知" in call.prompt else "0"
    workshop = Workshop(load_config(settings, "app"), None, tmp_path, tmp_path)
    question = Question("", "正确的一项是", ("学而不习", "人不知而不愠"), "", PASSAGE)
    html = evidence.report(question, workshop.solve(question), "phrase")
    assert re.findall("<b>(.*?)</b>", html) == ["愠", "does not hold", "holds"]
    assert (
        "Answer: B" in html and "<mark>人不知而不愠，</mark><sup>B</sup>" in html and "&lt;i&gt;恼怒" in html
    )
    assert [path.name for path in tmp_path.iterdir()] == ["words.csv"]  # and no reply


def test_a_local_model_is_loaded_once_and_makes_room_for_a_builder(small_qwen, tmp_path):
    config = load_config([f"llm.model={small_qwen()}", "llm.accelerator=cpu", "llm.max_tokens=1"], "app")
    workshop = Workshop(config, None, tmp_path, tmp_path)
    for calls in (1, 2):
        with workshop.asker() as asker:
            assert not asker.ask(["问"])[0].cached and asker.client.calls == calls
    held = weakref.ref(asker.client)
    del asker
    with workshop.room_for_another_llm():
        assert held() is None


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
    expect(page.get_by_role("note")).to_have_text(re.compile(r"\d+ to \d+ calls to tuned"))
    assert not llm.calls and not list(app.run_dir.glob("sets/*"))
    page.get_by_role("radio", name="2").check()
    press(page, "Make questions")
    expect(page.get_by_role("heading", level=2)).to_have_text("2 questions by tuned")
    [folder], calls = app.run_dir.glob("sets/*"), len(llm.calls)
    options = [option for q in read_questions(folder / "questions.jsonl") for option in q.options]
    expect(page.locator(".option .text")).to_have_text(options)
    assert set(options) <= {*TRUE, *FALSE} and llm.calls[0].body["max_tokens"] == 4096

    reviewing = sit(visit(page.locator(".prose a").get_attribute("href")), "戊")
    expect(reviewing.locator(".chain")).to_have_count(4)
    press(reviewing, "Reject")
    at(reviewing, 2)
    expect(reviewing.locator(".progress")).to_be_in_viewport()  # from the foot of a long question
    page.get_by_label("Year of publication").fill("2021")
    press(page, "Make questions")
    expect(page.get_by_text("It holds 1 (1 unreviewed)")).to_be_visible()
    assert [question.year for question in read_hrbench(folder / "hrbench.jsonl")] == [2021]
    assert len(llm.calls) == calls


def test_questions_are_accepted_edited_rejected_and_exported(app, visit):
    page = sit(visit("review"), "@李")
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
    page.get_by_role("button", name="Edit the question").click()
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
    expect(page.locator(".decided")).to_have_text("You edited this, as shown.")

    with page.expect_download() as download:
        press(page, "Export everyone's reviews")
    rows = list(csv.DictReader(io.StringIO(download.value.path().read_text(encoding="utf-8-sig"))))
    assert [row["verdict"] for row in rows] == ["accept", "edit", "reject"]
    assert (rows[0]["reviewer"], rows[0]["comment"]) == ("'@李", '\'=HYPERLINK("/fetched")')


def test_two_reviewers_work_at_once_and_a_restart_loses_nothing(app, visit):
    first, second = sit(visit("review"), "甲"), sit(visit("review"), "乙")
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
    assert saved(app) == [[("乙", "reject")], [("甲", "accept"), ("乙", "accept")], []]
    assert read_reviews(app.reviews, QUESTIONS)[1][1].comment == "重启之前"
    first.bring_to_front()
    first.reload()
    expect(first.get_by_label("Your name")).to_have_value("乙")  # the last to use this browser
    sit(first, " 甲 ", question=3)

    first.get_by_label("Your name").fill("乙")
    press(first, "Accept")
    refused(first, "the name has changed")
    first.get_by_label("Your name").fill("甲")
    write_questions(app.file, [*QUESTIONS[:2], replace(QUESTIONS[2], answer="B")])
    press(first, "Accept")
    refused(first, "this question has changed")
    assert saved(app)[2] == []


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

    page, streams = sit(visit("answer"), "丙"), []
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
    assert saved(app) == [[("丙", "C")], [], []]
    expect(page.locator(".passage, .stem")).to_have_text([QUESTIONS[1].passage, QUESTIONS[1].stem])
    expect(page.locator(".choices label:visible")).to_have_text([f"A. 甲{MARKUP}", "B. =1+1", "C. 丙"])
    expect(page.get_by_role("radio", checked=True)).to_have_count(0)


def test_an_uploaded_table_is_reviewed_and_answered_with_several_options(app, visit, tmp_path):
    table = tmp_path / "${oc.env:HOME} 题,=.CSV"
    table.write_text(
        "passage;question;A;B;C;answer\n;一问;甲;乙;丙;A\n;二问;甲;乙;丙;E\n", encoding="utf-8-sig"
    )
    page = sit(visit("review"), "丁")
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
    sit(page, "丁", question=2)  # the first is one whose answer they have seen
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


def fetch(url, data=None, **headers):
    try:
        with urlopen(Request(url, data, headers)) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        return error.code, error.read().decode()


def test_only_the_scratch_folder_is_served_and_only_to_this_machine(app, llm):
    [served] = app.run_dir.glob("served-*")
    for folder in (served, app.run_dir):
        (folder / "note.txt").write_text("note")
    files = f"{app.url}gradio_api/file="
    assert fetch(files + quote(str(served / "note.txt"))) == (200, "note")
    for path in (app.file, app.run_dir / "note.txt", served / ".." / "note.txt"):
        assert fetch(files + quote(str(path)))[0] == 403
    assert fetch(files + llm.url) == (403, "Other hosts' files are not served.")
    assert fetch(app.url, Host="elsewhere.invalid")[0] == 400
    config = json.loads(fetch(f"{app.url}config")[1])
    assert (app.config.host, config["analytics_enabled"], config["max_file_size"]) == (
        "127.0.0.1",
        False,
        2**20,
    )


def test_the_server_refuses_a_large_upload_before_it_has_all_arrived(app):
    head = b'--b\r\nContent-Disposition: form-data; name="files"; filename="big.pdf"\r\n\r\n'
    request = "POST /gradio_api/upload HTTP/1.1\r\nHost: localhost\r\n"
    request += f"Content-Type: multipart/form-data; boundary=b\r\nContent-Length: {2**32}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", app.port), timeout=PATIENCE / 1000) as connection:
        connection.sendall(request.encode() + head + b"x" * (2**20 + 2**16))
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_page_whose_model_is_not_set_says_how_to_set_it(server, visit):
    server.start("pages=[sentence,evidence,chat,paper,answer]")
    page = visit("")
    expect(page.locator(".doors h3")).to_have_text(["Sentence", "Evidence", "Chat", "Paper", "Answer"])
    page.locator(".doors").get_by_role("link", name=re.compile("^Answer")).click()
    expect(page.get_by_role("note")).to_contain_text("data.path=")
    expect(visit("chat").get_by_role("note")).to_contain_text("rpgcm-app llm.model=<folder or hub id>")
    for name, key in (("sentence", "model.name="), ("evidence", "llm.model="), ("paper", "llm.model=")):
        assert f"rpgcm-app {key}" in fetch(server.url + name)[1]
    assert fetch(f"{server.url}review")[0] == 404


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("data.path=absent.csv", "absent.csv: cannot be read"),
        ("pages=[blind]", "pages.0=blind: Input should be 'sentence'"),
        ("llm.base_url=http://127.0.0.1:1/v1", "set llm.model"),
        ("solver=direct", "solver.name=direct"),
    ],
)
def test_a_wrong_setting_stops_the_app_before_it_starts(setting, cause):
    with pytest.raises(UserError, match=cause):
        run_recipe(load_config([setting, "dry_run=true"], "app"))


@pytest.mark.slow
def test_the_command_loses_no_review_to_a_kill_and_stops_cleanly(server, visit, tmp_path):
    def started(**options):
        command = [sys.executable, "-um", "workbench.app", f"port={server.port}", f"run_dir={tmp_path}"]
        command += [f"data.path={tmp_path}", "model.name=absent/", "pages=[sentence,review]"]
        running.enter_context(
            process := subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
        )
        running.callback(process.kill)
        return process, process.stdout.readline()

    server.running.close()
    server.settings = None
    write_questions(tmp_path / "questions.jsonl", QUESTIONS)
    with ExitStack() as running:
        first, line = started()
        assert line == f"Open {server.url} (Ctrl-C stops)\n"
        second, _ = started(stderr=subprocess.PIPE)
        assert (
            second.stderr.read()
            == f"error: cannot listen on 127.0.0.1:{server.port}: set another port, or host\n"
        )
        page = sit(visit("review"), "甲")
        press(page, "Accept")
        at(page, 2)
        first.kill()
        first.wait()
        [left] = tmp_path.glob("served-*")
        third, _ = started()
        press(page, "Reject")
        at(page, 3)
        sit(visit("review"), "甲", question=3)
        press(page := visit("sentence"), "Show")
        refused(page, "absent/: not an export")
        third.send_signal(signal.SIGTERM)
        assert (third.wait(), list(tmp_path.glob("served-*"))) == (0, [left])
