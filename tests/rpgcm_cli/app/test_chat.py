import re
import threading
import time

from pages import MARKUP, PATIENCE, press
from playwright.sync_api import expect
from scripted_server import completion, failure


def send(page, text):
    page.get_by_label("Message").fill(text)
    press(page, "Send")


def said(page, *texts):
    """Waits until the conversation is this, and no reply is being written."""
    expect(page.locator(".turns .text")).to_have_text(list(texts))
    expect(page.locator(".working")).to_have_count(0)


def test_a_chat_has_a_memory_and_is_never_stored(app, visit, llm, test_cache):
    thought = f"<think>想</think>答{MARKUP}"
    replies = iter([thought, failure(400, MARKUP), completion("其二", "length"), "新答"])
    llm.script = lambda call: next(replies)
    send(page := visit("chat"), MARKUP)
    said(page, MARKUP, thought)
    send(page, "再问")
    said(page, MARKUP, thought, "再问", "")
    expect(page.locator(".notice")).to_contain_text("![图](/fetched)")
    page.get_by_label("Message").press("Shift+Enter")  # empty, which tries again
    said(page, MARKUP, thought, "再问", "其二")
    expect(page.locator(".conversation")).to_contain_text("Cut short")
    assert [message["content"] for message in llm.calls[-1].body["messages"]] == [
        MARKUP,
        f"答{MARKUP}",
        "再问",
    ]
    press(page, "New chat")
    said(page)
    send(page, MARKUP)
    said(page, MARKUP, "新答")
    files = [*app.run_dir.rglob("*.json"), *(test_cache / "llm").rglob("*.json")]
    assert not [file for file in files if "新答" in file.read_text(encoding="utf-8")]


def test_a_reply_is_streamed_into_sight_and_what_is_typed_meanwhile_stays(app, visit, llm):
    start, go_on = "一行\n" * 60, threading.Event()

    def pieces(call):
        yield start
        go_on.wait(PATIENCE)
        yield start + "完"

    def sees_the_end():
        expect(page.locator(".conversation")).to_be_in_viewport(ratio=1)
        frame, reply = (page.locator(name).last.bounding_box() for name in (".conversation", ".assistant"))
        return abs(frame["y"] + frame["height"] - reply["y"] - reply["height"]) < 40

    llm.script = pieces
    send(page := visit("chat"), "问")
    expect(page.locator(".working .text")).to_have_text(start)
    assert sees_the_end()
    expect(box := page.get_by_label("Message")).to_have_value("")
    box.fill("等待时写的")
    box.press("Shift+Enter")  # too early
    go_on.set()
    said(page, "问", f"{start}{start}完")
    expect(box).to_have_value("等待时写的")
    assert sees_the_end()
    page.locator(".user").scroll_into_view_if_needed()
    assert not sees_the_end()
    press(page, "Send")
    said(page, "问", f"{start}{start}完", "等待时写的", f"{start}{start}完")
    assert sees_the_end()


def test_stop_keeps_the_reply_so_far_and_frees_the_model(app, visit, llm):
    def endless(call):
        for _ in range(10 * PATIENCE):
            yield "之"
            time.sleep(0.1)

    llm.script = endless
    send(page := visit("chat"), "问")
    expect(page.locator(".working .text")).to_contain_text("之之")
    press(page, "Stop")
    expect(page.locator(".assistant")).to_contain_text("Stopped.")
    llm.script = lambda call: "好"
    send(page, "再问")
    said(page, "问", re.compile("^之{2,300}$"), "再问", "好")
