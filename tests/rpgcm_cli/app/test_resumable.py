import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from pages import PASSAGE, PATIENCE, Tunnel, open_as, press, refused
from playwright.sync_api import expect
from starlette.requests import Request
from starlette.responses import PlainTextResponse

from rpgcm_cli.app import resumable

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def tunnel(server):
    with Tunnel(server.port) as tunnel:
        yield tunnel
        tunnel.shutdown()


@pytest.fixture
def far(app, visit, tunnel):
    """A path -> its page, through the tunnel. It must never be loaded again."""
    loads = []

    def open_page(path):
        page = visit(path, tunnel.url)
        page.on("framenavigated", loads.append)
        return page

    yield open_page
    assert not loads


def knows_of_the_cut(page):
    expect(page.locator("body.offline")).to_be_attached()


def test_a_cut_at_send_or_in_a_reply_loses_nothing(far, tunnel, llm):
    go_on, ended = threading.Event(), threading.Event()

    def pieces(call):
        yield "学而"
        go_on.wait(PATIENCE)
        yield "时习之"
        ended.set()

    llm.script, page = pieces, far("chat")
    (box := page.get_by_label("Message")).fill("问")
    with tunnel.cut():
        press(page, "Send")
        knows_of_the_cut(page)
        box.press_sequentially("再问")
        page.wait_for_timeout(3000)
    expect(page.locator(".turns .text")).to_have_text(["问", "学而"])
    expect(page.locator("body.offline")).to_have_count(0)
    with tunnel.cut():
        knows_of_the_cut(page)
        go_on.set()
        assert ended.wait(PATIENCE)
    expect(page.locator(".turns .text")).to_have_text(["问", "学而时习之"])
    expect(box).to_have_value("再问")
    assert len(llm.calls) == 1


def test_a_cut_at_ask_keeps_the_passage(far, tunnel, llm):
    llm.script, page = lambda call: "答案：A", far("evidence")
    page.get_by_label("Passage", exact=True).fill(PASSAGE)
    with tunnel.cut():
        press(page, "Ask")
        knows_of_the_cut(page)
    expect(page.locator(".columns")).to_contain_text("有朋自远方来")


def test_an_edit_whose_response_is_lost_is_saved_once(app, far, tunnel):
    page = open_as(far("review"), "甲")
    page.get_by_role("button", name="Edit the question").click()
    page.get_by_label("Question", exact=True).fill("改问")
    expect(page.get_by_label("Option D")).to_be_visible()
    with tunnel.cut(["responses"]):
        press(page, "Save edit")
        for _ in range(3):
            page.wait_for_event("requestfailed", lambda request: "queue/join" in request.url)
    expect(page.locator(".progress")).to_contain_text("Saved question 1.")
    [line] = app.reviews.read_text("utf-8").splitlines()
    assert json.loads(line)["edit"]["question"] == "改问"


def test_a_restart_in_a_reply_keeps_the_conversation(app, far, tunnel, llm):
    go_on = threading.Event()

    def pieces(call):
        yield "学而"
        go_on.wait(PATIENCE)

    llm.script, page = pieces, far("chat")
    page.get_by_label("Message").fill("问")
    press(page, "Send")
    expect(page.locator(".turns .text")).to_have_text(["问", "学而"])
    with tunnel.cut():
        knows_of_the_cut(page)
        go_on.set()
        app.start(*app.usual)
    refused(page, "The app was restarted")
    page.get_by_label("Message").fill("再问")
    press(page, "Send")
    expect(page.locator(".turns .text")).to_have_text(["问", "学而", "再问", "学而"])


def test_a_call_runs_once_and_is_forgotten_when_nobody_has_asked_for_it_for_long(monkeypatch):
    calls = []

    async def counting(scope, receive, send):
        calls.append(await Request(scope, receive).body())
        await PlainTextResponse(f"call {len(calls)}", 201)(scope, receive, send)

    async def post(received):
        headers = {"X-Call-Id": "a", "X-Bytes-Received": str(received)}
        response = await client.post("/", content=b"body", headers=headers)
        return response.status_code, response.text

    async def exchange():
        assert [await post(0), await post(0), await post(5)] == [(201, "call 1"), (201, "call 1"), (201, "1")]
        await asyncio.sleep(1.1)
        assert "out of reach for too long" in (await post(5))[1]

    monkeypatch.setattr(resumable, "KEPT_SECONDS", 1)
    client = httpx.AsyncClient(
        transport=httpx.ASGITransport(resumable.Resumable(counting)), base_url="http://localhost"
    )
    with ThreadPoolExecutor(1) as pool:  # Playwright may have this thread's loop
        pool.submit(asyncio.run, exchange()).result()
    assert calls == [b"body"]
