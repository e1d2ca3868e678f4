import json

import pytest
from batch_service import answer_batch, read_batch, result
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import BaseModel, TypeAdapter

from closeread.llm import Asker, Client, side_by_side
from runkit.errors import UserError, Waiting


def asker(folder, model="m", **settings):
    return Asker(Client(model=model, batch=folder, **settings))


def waiting(folder, prompts, **settings):
    with pytest.raises(Waiting) as stop:
        asker(folder, **settings).ask(prompts)
    return str(stop.value)


def save(file, rows):
    file.write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_requests_are_written_in_openais_format(tmp_path):
    with pytest.raises(Waiting, match=r"requests-001\.jsonl as a batch.*results-001\.jsonl"):
        llm = asker(tmp_path, extra_body={"temperature": None, "user": "u"})
        llm.ask(["甲", "乙", "甲"], max_tokens=1, top_logprobs=20)
    first, second = read_batch(tmp_path / "requests-001.jsonl")
    assert first.pop("custom_id") != second["custom_id"]
    body = {"model": "m", "messages": [{"role": "user", "content": "甲"}], "max_tokens": 1, "user": "u"}
    body |= {"logprobs": True, "top_logprobs": 5}
    assert first == {"method": "POST", "url": "/v1/chat/completions", "body": body}
    assert TypeAdapter(CompletionCreateParamsNonStreaming).validate_python(body).keys() == body.keys()


def test_results_are_matched_in_any_order_and_under_any_name(tmp_path):
    waiting(tmp_path, ["甲", "乙"])
    one, two = read_batch(tmp_path / "requests-001.jsonl")
    save(tmp_path / "batch_68_output.JSONL", [result(two, "二", "length"), result(one, "一")])
    (tmp_path / "batch_68_error.jsonl").touch()
    llm = asker(tmp_path)
    assert [(r.text, r.status) for r in llm.ask(["甲", "乙"])] == [("一", "complete"), ("二", "cut")]
    assert (llm.usage["llm/prompt_tokens"], llm.usage["llm/calls"]) == (14, 2)
    assert "requests-002" in waiting(tmp_path, ["甲"], model="another")


def test_a_file_that_is_on_its_way_is_not_written_again(tmp_path):
    assert waiting(tmp_path, ["甲"]) == waiting(tmp_path, ["甲"])
    assert "results-001.jsonl and results-002.jsonl" in waiting(tmp_path, ["甲", "乙"])
    assert [len(read_batch(file)) for file in sorted(tmp_path.iterdir())] == [1, 1]


def test_a_failure_is_asked_once_more_and_an_expiry_until_it_is_run(tmp_path):
    prompts = ["good", "refused at OpenAI", "refused by vLLM", "expired", "lost"]
    waiting(tmp_path, prompts)
    for number in (1, 2):
        *good, openai, vllm, expired, _ = read_batch(tmp_path / f"requests-00{number}.jsonl")
        assert len(good) == 2 - number
        rows = [
            {"response": {"status_code": 400, "body": {"error": {"message": "too long"}}}, "error": None},
            {"response": {"status_code": 400, "request_id": "r", "body": None}, "error": {"message": "no"}},
            {"response": None, "error": {"code": "batch_expired", "message": "late"}},
        ]
        asked = zip((openai, vllm, expired), rows, strict=True)
        failures = [{"custom_id": request["custom_id"]} | row for request, row in asked]
        save(tmp_path / f"results-{number}.jsonl", [*(result(one, "好") for one in good), *failures])
        assert ("2 request(s) are asked again" in waiting(tmp_path, prompts)) == (number == 1)
    assert answer_batch(tmp_path, lambda prompt: "迟") == ["expired", "lost"]
    replies = asker(tmp_path).ask(prompts)
    assert [reply.text for reply in replies] == ["好", "", "", "迟", "迟"]
    assert replies[1].status == replies[2].status == "failed" and "too long" in replies[1].error


def test_an_expired_request_is_not_written_again_while_its_new_file_is_on_its_way(tmp_path):
    waiting(tmp_path, ["甲"])
    [request] = read_batch(tmp_path / "requests-001.jsonl")
    expiry = {"custom_id": request["custom_id"], "error": {"code": "batch_expired"}}
    save(tmp_path / "results-001.jsonl", [expiry])
    assert waiting(tmp_path, ["甲"]) == waiting(tmp_path, ["甲"])
    assert len(list(tmp_path.glob("requests-*"))) == 2


def test_a_correction_is_a_stage_and_independent_steps_share_one(tmp_path):
    class Form(BaseModel):
        n: int

    def job():
        llm = asker(tmp_path)
        return side_by_side([lambda: llm.fill(["数"], Form), lambda: llm.ask(["字"])[0].text])

    for reply, count in (("三", 2), ('{"n": 3}', 1)):
        with pytest.raises(Waiting):
            job()
        assert len(answer_batch(tmp_path, lambda prompt, reply=reply: reply)) == count
    assert job() == [[Form(n=3)], "三"]


@pytest.mark.parametrize(("limit", "value"), [("MOST_REQUESTS", 2), ("MOST_BYTES", 500)])
def test_files_keep_to_the_services_limits(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(f"closeread.llm.batch_files.{limit}", value)
    waiting(tmp_path, list("abcde"))
    assert [len(read_batch(file)) for file in sorted(tmp_path.iterdir())] == [2, 2, 1]


def test_a_wrong_file_is_named(tmp_path):
    waiting(tmp_path, ["甲"])
    [request] = read_batch(tmp_path / "requests-001.jsonl")
    save(tmp_path / "out.jsonl", [result({"custom_id": "of another job"}, "一")])
    assert "out.jsonl answers none of the requests" in waiting(tmp_path, ["甲"])
    for row, cause in ((request, "has no response and no error"), ({"text": "一"}, "custom_id")):
        save(tmp_path / "out.jsonl", [row])
        with pytest.raises(UserError, match=rf"out\.jsonl.*1: .*{cause}"):
            asker(tmp_path)
