import asyncio
import logging
import signal
import socket
import subprocess
import sys
import threading
import time
import traceback
from dataclasses import replace
from pathlib import Path

import pytest
from scripted_server import DROP, HANG, Response, completion, failure, scripted_server

from closeread.llm import Client, Reply, Request
from runkit.errors import UserError

KEY = "sk-made-up-0123456789"


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    return lambda url, **settings: Client(**{"model": "m", "base_url": url, "cache": tmp_path, **settings})


def asking(*prompts, **settings):
    return [Request([{"role": "user", "content": str(prompt)}], **settings) for prompt in prompts]


def echo(call):
    return f"re {call.prompt}"


def test_replies_keep_their_order_and_are_asked_for_once(client):
    with scripted_server(echo) as server:
        first = client(server.url)
        replies = first.ask(asking(*"甲乙甲丙"))
    assert replies == [Reply(f"re {prompt}", "complete", 7, 3) for prompt in "甲乙甲丙"]
    assert first.calls == len(server.calls) == 3
    second = client(server.url)  # with the server gone
    assert second.ask(asking(*"甲乙甲丙")) == [replace(reply, cached=True) for reply in replies]
    assert second.calls == 0


def test_a_stream_gives_each_piece_before_the_next_is_written_and_is_not_cached(client, tmp_path):
    seen = threading.Event()

    def pieces(call):
        yield "学而"
        yield "时习" if seen.wait(5) else "late"

    with scripted_server(pieces) as server:
        stream = client(server.url).stream(*asking("q"))
        assert next(stream) == Reply("学而", "partial", 0, 0)
        seen.set()
        assert [(r.text, r.status) for r in stream] == [("学而时习", "partial"), ("学而时习", "complete")]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("step", "text", "status"),
    [
        (completion("学", "length"), "学", "cut"),
        (lambda call: iter(["学", DROP]), "学", "failed"),
        (completion("学", "content_filter"), "学", "failed"),
        (failure(400), "", "failed"),
        (DROP, "", "failed"),
        ("", "", "failed"),
    ],
)
def test_a_stream_ends_with_its_status(client, step, text, status):
    with scripted_server(step) as server:
        *_, last = client(server.url, retries=0).stream(*asking("q"))
    assert (last.text, last.status, bool(last.error)) == (text, status, status == "failed")


def test_a_stream_shows_no_part_of_the_key(client, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with scripted_server(lambda call: iter(["is ", KEY[:-1], KEY[-1]])) as server:
        assert {reply.text for reply in client(server.url).stream(*asking("q"))} == {"is ", "is [key]"}


def ollama(call):
    """A character is a token. It drops the earliest messages, and then the start of the last."""
    sizes = [len(message["content"]) for message in call.body["messages"]]
    while len(sizes) > 1 and sum(sizes) > 2048:
        sizes.pop(0)
    response = completion("好")
    response.body["usage"]["prompt_tokens"] = sum(sizes) if sum(sizes) <= 2048 else 1026
    response.body["system_fingerprint"] = "fp_ollama"
    return response


@pytest.mark.parametrize("sizes", [[3000], [900, 900, 900]])
def test_a_prompt_that_ollama_cuts_stops_the_run(client, sizes):
    with scripted_server(ollama) as server:
        served = client(server.url, concurrency=1)
        assert [r.text for r in served.ask(asking("问", "问" * 2000, "问" * 1500))] == ["好"] * 3
        assert len(server.calls) == 4  # only the longest so far is checked
        for _ in range(2):  # so the reply was not cached
            with pytest.raises(UserError, match=r"read only .* OLLAMA_CONTEXT_LENGTH"):
                served.ask([Request([{"role": "user", "content": "问" * size} for size in sizes])])


def test_a_watcher_follows_the_replies_and_can_stop_them(client):
    seen = []

    def watch(done, total):
        seen.append((done, total))
        if done == 2:
            raise InterruptedError

    with scripted_server(echo) as server:
        watched = client(server.url, concurrency=1)
        watched.watch = watch
        with pytest.raises(InterruptedError):
            watched.ask(asking(*range(9)))
    assert seen == [(1, 9), (2, 9)] and len(server.calls) == 2
    assert all(reply.cached for reply in watched.ask(asking(0, 1)))


def test_whatever_may_change_a_reply_is_in_its_key(client):
    changes = [{}, {"max_tokens": 9}, {"seed": 1}, {"temperature": 0.3}, {"temperature": 0.3, "top_p": 0.9}]
    with scripted_server(echo) as server, scripted_server(echo) as other:
        for change in changes:
            assert not client(server.url).ask(asking("q", **change))[0].cached
        assert client(f"{server.url}/").ask(asking("q", temperature=0))[0].cached
        assert not client(server.url, model="n").ask(asking("q"))[0].cached
        assert not client(other.url).ask(asking("q"))[0].cached
    sent = {"model": "m", "messages": asking("q")[0].messages, "max_tokens": 512}
    assert server.calls[0].body == {**sent, "temperature": 0}
    assert server.calls[4].body == {**sent, "temperature": 0.3, "top_p": 0.9, "seed": 0}


def test_a_reasoning_model_gets_its_limit_under_the_name_that_it_asks_for(client):
    def reasoning(call):
        refusal = "Unsupported parameter: 'max_tokens' is not supported with this model. "
        if "max_tokens" in call.body:
            return failure(400, refusal + "Use 'max_completion_tokens' instead.")
        return str(call.body["max_completion_tokens"])

    with scripted_server(reasoning) as server:
        replies = client(server.url, concurrency=1, retries=0).ask(asking(*range(3), max_tokens=9))
    assert ([reply.text for reply in replies], len(server.calls)) == (["9"] * 3, 4)


def test_an_extra_body_adds_and_removes_fields_and_has_a_cache_of_its_own(client):
    extra = {"temperature": None, "chat_template_kwargs": {"enable_thinking": False}}
    with scripted_server(echo) as server:
        for body in ({}, extra):
            client(server.url, extra_body=body).ask(asking("q"))
    plain, changed = (call.body for call in server.calls)
    assert "temperature" not in changed and changed | {"temperature": None} == plain | extra
    with pytest.raises(UserError, match=r"needs llm\.base_url"):
        client(None, extra_body=extra)


def test_a_damaged_cache_file_is_asked_for_again(client, tmp_path):
    with scripted_server("old", "new") as server:
        client(server.url).ask(asking("q"))
        next(tmp_path.glob("v1/*/*.json")).write_text("")
        assert client(server.url).ask(asking("q"))[0].text == "new"


def test_retry_after_is_honoured(client):
    with scripted_server(failure(429, retry_after=1), "A") as server:
        assert client(server.url).ask(asking("q"))[0].text == "A"
    assert server.calls[1].time - server.calls[0].time >= 1


@pytest.mark.parametrize(
    "fault",
    [
        failure(503),
        DROP,
        completion(" \n"),
        completion(None, reasoning_content="B"),
        completion("B", "abort"),
        Response(b'{"choices": [{"mess'),
        Response({"choices": []}),
    ],
)
def test_a_fault_is_retried(client, fault):
    with scripted_server(fault, completion("A", reasoning_content="B")) as server:
        assert client(server.url).ask(asking("q")) == [Reply("A", "complete", 7, 3, reasoned=True)]


def test_a_timeout_is_retried_and_then_fails(client):
    with scripted_server(HANG) as server:
        [reply] = client(server.url, timeout=0.5, retries=1).ask(asking("q"))
    assert (reply.status, len(server.calls)) == ("failed", 2)
    assert "llm.timeout" in reply.error


def test_all_faults_share_the_retries_and_a_failure_is_not_cached(client):
    with scripted_server(failure(500), "", failure(502), "A") as server:
        asker = client(server.url, retries=2)
        [reply] = asker.ask(asking("q"))
        assert (reply.status, reply.error[:8], len(server.calls)) == ("failed", "HTTP 502", 3)
        assert asker.ask(asking("q"))[0].text == "A"


@pytest.mark.parametrize("text", ["答案是", None])
def test_a_cut_reply_is_kept_as_cut(client, text):
    with scripted_server(completion(text, "length", reasoning_content="B")) as server:
        replies = [client(server.url).ask(asking("q"))[0] for _ in range(2)]
    assert replies == [
        Reply(text or "", "cut", 7, 3, cached=cached, reasoned=True) for cached in (False, True)
    ]


def test_a_prompt_that_is_too_long_fails_alone(client):
    with scripted_server(lambda call: failure(400, "too long") if call.prompt == "long" else "A") as server:
        long, short = client(server.url, concurrency=1).ask(asking("long", "short"))
    assert (long.status, short.status) == ("failed", "complete")
    assert "too long" in long.error


@pytest.mark.parametrize(
    ("response", "advice", "calls"),
    [
        (failure(401), r"wants a key: set \$OPENAI_API_KEY", 1),
        (failure(404), "llm.model=m", 1),
        (failure(400, "Model Not Exist"), "llm.model=m .*Model Not Exist", 2),
        (failure(429, retry_after=86400), "llm.requests_per_minute", 1),
        (failure(503), "server's log", 34),
    ],
)
def test_a_hopeless_run_stops_early(client, response, advice, calls):
    with scripted_server(response) as server, pytest.raises(UserError, match=advice) as caught:
        client(server.url, concurrency=1, retries=1).ask(asking(*range(100)))
    assert len(server.calls) == calls
    assert "\n" not in str(caught.value)


def test_an_unreachable_server_is_one_error(client):
    with socket.socket() as held:  # bound and not listening, so that the port is nobody else's
        held.bind(("127.0.0.1", 0))
        asker = client(f"http://127.0.0.1:{held.getsockname()[1]}/v1")
        with pytest.raises(UserError, match="cannot be reached"):
            asker.ask(asking(*range(100)))
    assert asker.calls == 0


def test_the_rate_limit_counts_retries(client):
    with scripted_server(failure(500), failure(500), echo) as server:
        asker, start = client(server.url, requests_per_minute=300), time.monotonic()
        asker.ask(asking(*range(3)))
    assert len(server.calls) == 5
    assert all(call.time - start >= 0.2 * turn for turn, call in enumerate(server.calls))


def test_calls_overlap_up_to_the_concurrency(client):
    together, seen = threading.Barrier(3, lambda: seen.append(len(server.calls)), timeout=60), []
    with scripted_server(lambda _: str(together.wait())) as server:
        client(server.url, concurrency=3).ask(asking(*range(6)))
    assert seen == [3, 6]


def test_it_works_inside_an_event_loop_and_logs_its_progress(client, caplog, monkeypatch):
    async def notebook_cell():
        return client(server.url).ask(asking("p", "q"))

    monkeypatch.setattr("closeread.llm.client._PROGRESS_SECONDS", 0)
    with scripted_server(echo) as server, caplog.at_level(logging.INFO, "closeread"):
        assert asyncio.run(notebook_cell())[1].text == "re q"
    assert "2 of 2 replies" in caplog.text


def test_an_echoed_key_goes_nowhere(client, monkeypatch, caplog, tmp_path):
    def blurt(call):
        said = f"{'.' * 260} {call.authorization}"  # across the place where errors are shortened
        return said if call.prompt == "200" else failure(int(call.prompt), said)

    monkeypatch.setenv("MY_KEY", f"{KEY}\r\n")
    caplog.set_level(logging.DEBUG)
    with scripted_server(blurt) as server:
        asker = client(server.url, api_key_env="MY_KEY", retries=0, concurrency=1)
        shown = repr(asker.ask(asking(200, 400, 500)))
        for status in (401, 404, 429):
            with pytest.raises(UserError) as caught:
                asker.ask(asking(status))
            shown += "".join(traceback.format_exception(caught.value))
    assert {call.authorization for call in server.calls} == {f"Bearer {KEY}"}
    [saved] = [file.read_text() for file in tmp_path.rglob("*.json")]
    assert "Bearer [key]" in saved
    assert KEY[:6] not in shown + saved + caplog.text


def test_only_the_named_variable_gives_the_key(client, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ADMIN_KEY", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}")
    with scripted_server("A") as server:
        client(server.url, api_key_env="UNSET_KEY").ask(asking("q"))
    assert KEY not in server.calls[0].authorization


@pytest.mark.parametrize(
    "setting",
    [
        {"base_url": f"http://me:{KEY}@HOST/v1"},
        {"base_url": f"http://HOST/v1?key={KEY}"},
        {"base_url": "HOST/v1"},
        {"api_key_env": KEY},
        {"concurrency": 0},
        {"requests_per_minute": -1},
        {"retries": -1},
    ],
    ids=lambda setting: next(iter(setting)),
)
def test_a_bad_setting_is_named_and_no_secret_with_it(client, setting):
    [(name, value)] = setting.items()
    with scripted_server("A") as server, pytest.raises(UserError, match=f"llm.{name}") as caught:
        host = server.url.split("/")[2]
        client(server.url, **{name: value.replace("HOST", host) if isinstance(value, str) else value})
    assert KEY not in str(caught.value)


EVALUATION = """
import signal, sys
from closeread.llm import Client, Request

assert not {"torch", "transformers", "openai"} & set(sys.modules)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
requests = [Request([{"role": "user", "content": str(number)}]) for number in range(10)]
Client(model="m", base_url=sys.argv[1], cache=sys.argv[2], concurrency=2).ask(requests)
"""


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT], ids=lambda stop: stop.name)
def test_a_stopped_run_leaves_and_repeats_no_answered_call(client, tmp_path, stop):
    stuck = threading.Event()

    def last_hang(_):
        stuck.set()
        return HANG

    with scripted_server(*[echo] * 4, HANG, last_hang, echo) as server:
        command = [sys.executable, "-c", EVALUATION, server.url, tmp_path]
        with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as process:
            try:
                assert stuck.wait(120)
                process.send_signal(stop)
                assert process.wait(60) == -stop
            finally:
                process.kill()
        replies = client(server.url).ask(asking(*range(10)))
    assert [reply.text for reply in replies] == [f"re {number}" for number in range(10)]
    answered = server.calls[:4] + server.calls[6:]
    assert sorted(int(call.prompt) for call in answered) == list(range(10))
