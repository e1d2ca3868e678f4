"""The other end of batch mode: what a service does with a file of requests."""

import json

from scripted_server import completion


def read_batch(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def result(request, text, finish_reason="stop"):
    response = {"status_code": 200, "request_id": "r", "body": completion(text, finish_reason).body}
    return {"id": "batch_req_1", "custom_id": request["custom_id"], "response": response, "error": None}


def answer_batch(folder, model):
    """Answers the newest file. `model` turns a prompt into a text. Returns the prompts."""
    file = max(folder.glob("requests-*.jsonl"))
    requests = read_batch(file)
    prompts = [request["body"]["messages"][-1]["content"] for request in requests]
    lines = (json.dumps(row) + "\n" for row in map(result, requests, map(model, prompts)))
    file.with_name(file.name.replace("requests", "results")).write_text("".join(lines))
    return prompts
