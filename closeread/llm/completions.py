"""The bodies of OpenAI's chat completions, which a server and a batch file share."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from closeread.llm.exchange import Reply, Request

FEW_LOGPROBS = 5  # DashScope's limit, the lowest that we know of. OpenAI and vLLM allow 20
GIVEN_UP = ("abort", "content_filter", "error", "insufficient_system_resource")  # reasons to finish


class _Message(BaseModel):
    content: str | None = None
    reasoning_content: Any = None  # DeepSeek and DashScope
    reasoning: Any = None  # vLLM and Ollama


class _Token(BaseModel):
    token: str
    logprob: float | None = None  # JSON has no minus infinity
    top_logprobs: list["_Token"] | None = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None


class _Choice(BaseModel):
    message: _Message
    logprobs: _Logprobs | None = None
    finish_reason: str | None = None


class _Details(BaseModel):
    reasoning_tokens: int | None = None  # OpenAI


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    completion_tokens_details: _Details | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


def request_body(model: str, request: Request, extra: Mapping[str, Any]) -> dict[str, Any]:
    """A field of `extra` is added, or removed if it is None."""
    body = {
        "model": model,
        "messages": [dict(message) for message in request.messages],
        "temperature": request.temperature,
        "max_tokens": request.max_tokens,
    }
    # Some servers reject a seed, or top_p beside a temperature, and greedy decoding needs neither.
    if request.temperature:
        body |= {"top_p": request.top_p, "seed": request.seed}
    if request.top_logprobs:
        body |= {"logprobs": True, "top_logprobs": request.top_logprobs}
    return {name: value for name, value in (body | dict(extra)).items() if value is not None}


def read_completion(body: str | bytes) -> Reply:
    try:
        completion = _Completion.model_validate_json(body)
    except ValidationError:
        return Reply.failure("the reply is not a chat completion")
    choice, usage = completion.choices[0], completion.usage or _Usage()
    text, cut = choice.message.content or "", choice.finish_reason == "length"
    if choice.finish_reason in GIVEN_UP:
        return Reply.failure(f"the server gave up: {choice.finish_reason}")
    tokens = (choice.logprobs and choice.logprobs.content) or []
    likeliest = [(t.token, t.logprob) for first in tokens[:1] for t in first.top_logprobs or ()]
    # A model that spent its tokens on reasoning would do so again.
    if not (text.strip() or cut or likeliest):
        return Reply.failure("the reply is empty")
    counts = usage.prompt_tokens or 0, usage.completion_tokens or 0
    # Where two tokens are spelt alike, the likelier stands.
    logprobs = dict(sorted((token, value) for token, value in likeliest if value is not None))
    details = usage.completion_tokens_details or _Details()
    reasoned = any([choice.message.reasoning_content, choice.message.reasoning, details.reasoning_tokens])
    return Reply(text, "cut" if cut else "complete", *counts, logprobs=logprobs, reasoned=reasoned)
