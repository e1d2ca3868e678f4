import pytest
from pretend import FAILED, pretend
from pydantic import BaseModel
from scripted_server import completion, scripted_server

from closeread.llm import Asker, Client, Reply
from closeread.llm.asker import parse
from closeread.solving import Chooser
from runkit.errors import UserError


class Form(BaseModel):
    n: int


@pytest.mark.parametrize(
    ("text", "status", "result"),
    [
        ('好的：\n```json\n{"n": 1}\n```', "complete", 1),
        ('<think>{"n": 1}</think>{"n": 2} {"note": 0}', "complete", 2),
        ('{"n": 3} and then', "cut", 3),
        ('<think>{"n": 1}', "cut", "cut"),
        ('{"items": [{"n": 1}, {"n"', "cut", "cut"),
        ('{"n": "many"}', "complete", "invalid"),
        ('{"n":' * 50_000, "complete", "invalid"),
        ("", "failed", "failed"),
    ],
    ids=range(8),
)
def test_a_reply_is_the_form_or_a_rejection(text, status, result):
    parsed = parse(Reply(text, status, 0, 0), Form)
    assert (parsed.n if isinstance(parsed, Form) else parsed.kind) == result


def test_only_a_reply_that_could_be_mended_is_asked_for_again_with_the_cause():
    replies = {"good": '{"n": 2}', "odd": '{"n": 1}', "down": FAILED}
    llm = pretend(lambda prompt: replies.get(prompt, '{"n": 4}' if "must be even" in prompt else "no"))
    found = llm.fill(
        ["good", "odd", "down", "prose"], Form, lambda _, f: "n must be even" * (f.n % 2), tries=3
    )
    assert [getattr(item, "n", None) or item.kind for item in found] == [2, 4, "failed", "invalid"]
    assert len(llm.prompts) == 7


@pytest.mark.parametrize("first", [("答", "length"), ("", "stop")])
def test_a_servers_log_probabilities_choose_a_letter_and_are_cached(tmp_path, first):
    reply = completion(*first)
    top = [
        {"token": token, "logprob": value}
        for token, value in (("答", -0.1), ("E", -1), (" C", -2), ("A", -3))
    ]
    reply.body["choices"][0]["logprobs"] = {
        "content": [{"token": "答", "logprob": -0.1, "top_logprobs": top}]
    }
    with scripted_server(reply, completion("\ufffd", "length"), "A") as server:
        for calls in (1, 0):
            llm = Asker(Client(model="m", base_url=server.url, cache=tmp_path))
            assert Chooser(llm, "logprobs").letters(["问"], [4])[0].label == "C"
            assert (llm.usage["llm/calls"], llm.usage["llm/prompt_tokens"]) == (calls, 7)
        assert [server.calls[0].body[key] for key in ("logprobs", "top_logprobs", "max_tokens")] == [
            True,
            20,
            1,
        ]
        assert Chooser(llm, "logprobs").letters(["半个字"], [4])[0].unanswered == "unreadable"
        with pytest.raises(UserError, match="gives no log-probabilities"):
            Chooser(llm, "logprobs").letters(["又问"], [4])


@pytest.mark.parametrize(
    ("text", "label"),
    [
        *[("1", "1"), ("**０**", "0"), ("0，因为第1句不符", "0"), ("第1句不符。\n答案：0", "0")],
        *[("<think>\n0\n</think>1", "1"), ("<think>\n1\n", ""), ("10", ""), ("0.5", ""), ("见第1句", "")],
        ("1. 先看原文\n2. 再看选项", ""),
    ],
)
def test_verdicts(text, label):
    assert Chooser(pretend(lambda _: text)).verdicts(["?"])[0].label == label


@pytest.mark.parametrize(
    ("first", "is_asked_again"),
    [
        (completion("", "length"), True),
        (completion("<think>嗯", "length"), True),
        (completion("答", "length", reasoning_content="嗯"), True),
        (completion("答", "length", reasoning="嗯"), True),
        (completion("答", "length"), False),
        (completion("答", reasoning_content="嗯"), False),
    ],
)
def test_only_a_reply_that_reasoning_cut_short_gets_more_room(first, is_asked_again):
    with scripted_server(lambda call: first if call.body["max_tokens"] == 10 else "答完") as server:
        llm = Asker(Client(model="m", base_url=server.url, cache=False), max_tokens=10, reasoning_tokens=90)
        [asked], [*_, streamed] = llm.ask(["问"]), llm.stream("问")
    assert asked.text == streamed.text == ("答完" if is_asked_again else "答")
    assert [call.body["max_tokens"] for call in server.calls] == ([10, 100] if is_asked_again else [10]) * 2
