"""A model behind an OpenAI-compatible server."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import anyio
from anyio.from_thread import start_blocking_portal
from pydantic import BaseModel, Field, ValidationError

from closeread.llm.credentials import checked_url, hide, read_key
from closeread.llm.exchange import Deliver, Reply, Request
from runkit.cache import fingerprint
from runkit.errors import UserError, import_extra

openai = import_extra("openai", "llm")

_GREETING = [{"role": "user", "content": "Say OK."}]
_FAILURES_IN_A_ROW = 16  # before the server is suspected, and not the requests
_REACH_SECONDS = 5
_GIVEN_UP = ("abort", "content_filter", "error", "insufficient_system_resource")  # reasons to finish


# The library does not validate what it receives.
class _Message(BaseModel):
    content: str | None = None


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


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class Server:
    def __init__(
        self,
        model: str,
        base_url: str,
        api_key_env: str,
        concurrency: int,
        requests_per_minute: float | None,
        retries: int,
        timeout: float,
        extra_body: Mapping[str, Any],
    ) -> None:
        self._key = read_key(api_key_env)
        self.model, self.url, self.api_key_env = model, checked_url(base_url, self._key), api_key_env
        self.concurrency, self.retries, self.timeout = concurrency, retries, timeout
        self.identity = fingerprint(self.url, model, dict(extra_body))
        self._extra = {name: openai.omit if value is None else value for name, value in extra_body.items()}
        self._limit_field = "max_tokens"  # the only name that some servers know, and others ignore a new one
        self.calls = 0
        self._interval = 60 / requests_per_minute if requests_per_minute else 0
        self._next_turn = 0.0
        self._has_answered = False
        self._failures = 0

    def answer(self, requests: Sequence[Request], deliver: Deliver) -> None:
        # A loop in a thread of its own works inside a notebook's, and Ctrl-C cancels the calls in flight.
        with start_blocking_portal() as portal:
            try:
                portal.call(self._answer_all, requests, deliver)
            except ExceptionGroup as group:
                raise group.exceptions[0] from None

    async def _answer_all(self, requests: Sequence[Request], deliver: Deliver) -> None:
        waiting = iter(requests)

        async def work() -> None:
            for request in waiting:
                self.calls += 1
                deliver(request, await self._ask(api, request))

        # Given neither a key nor its header, the library looks in its own variables.
        key = self._key or "none"
        async with openai.AsyncOpenAI(
            base_url=self.url,
            api_key=key,
            default_headers={"Authorization": f"Bearer {key}"},
            timeout=self.timeout,
            http_client=openai.DefaultAsyncHttpxClient(event_hooks={"request": [self._wait_for_turn]}),
        ) as api:
            if not self._has_answered:
                await self._check_reachable(api)
            async with anyio.create_task_group() as workers:
                for _ in range(min(self.concurrency, len(requests))):
                    workers.start_soon(work)

    async def _wait_for_turn(self, outgoing: Any) -> None:
        """A hook, so that the library's retries keep to the rate as well."""
        if outgoing.method == "POST":
            now = time.monotonic()
            turn = max(now, self._next_turn)
            self._next_turn = turn + self._interval
            await anyio.sleep(turn - now)

    async def _ask(self, api: Any, request: Request) -> Reply:
        """A failure is put down to the request only while the server can answer another."""
        reply, refused = await self._send(api, request)
        self._failures += reply.status == "failed"
        if (refused and not self._has_answered) or self._failures >= _FAILURES_IN_A_ROW:
            self._failures = 0
            greeted, _ = await self._send(api, replace(request, messages=_GREETING))
            if greeted.status == "failed":
                raise UserError(
                    f"{self.url} fails even on a greeting to llm.model={self.model} ({greeted.error}): "
                    f"check the name, the server's log, and that it allows max_tokens={request.max_tokens} "
                    f"and temperature={request.temperature}. llm.extra_body adds or removes fields."
                )
        return reply

    async def _send(self, api: Any, request: Request) -> tuple[Reply, bool]:
        """The reply, and whether the server refused the request as a bad one."""
        # Some servers reject a seed, or top_p beside a temperature, and greedy decoding needs neither.
        sampling = {"top_p": request.top_p, "seed": request.seed} if request.temperature else {}
        sampling |= {"logprobs": True, "top_logprobs": request.top_logprobs} if request.top_logprobs else {}
        tries = 0
        while True:
            completions = api.with_options(max_retries=self.retries - tries).chat.completions
            limit = {self._limit_field: request.max_tokens}
            try:
                response = await completions.with_raw_response.create(
                    model=self.model,
                    messages=[dict(message) for message in request.messages],
                    temperature=request.temperature,
                    extra_body=self._extra,
                    **limit,
                    **sampling,
                )
            except openai.APIStatusError as error:
                if "max_tokens" in limit and "Use 'max_completion_tokens' instead" in str(error.body):
                    self._limit_field = "max_completion_tokens"  # OpenAI's reasoning models
                    continue
                self._stop_if_hopeless(error)
                return self._failed(f"HTTP {error.status_code}: {error.body}"), error.status_code < 500
            except openai.APITimeoutError:
                return self._failed(f"no reply within llm.timeout={self.timeout} seconds"), False
            except openai.APIConnectionError as error:
                await self._check_reachable(api)
                return self._failed(f"the connection broke: {error.__cause__}"), False
            reply = self._read(response.content)
            if reply.status != "failed":
                self._has_answered, self._failures = True, 0
                # llama.cpp gives none for a token that is only a part of a character.
                if request.top_logprobs and not reply.logprobs and reply.text.strip("\ufffd"):
                    raise UserError(
                        f"{self.url} gives no log-probabilities for llm.model={self.model}: "
                        "use a server that does, such as vLLM or llama.cpp, or a local model"
                    )
            # The library takes any 200 for a success, so these retries are ours, out of the same allowance.
            tries += response.retries_taken + 1
            if reply.status != "failed" or tries > self.retries:
                return reply, False
            await anyio.sleep(min(2**tries / 4, 8))

    def _read(self, body: bytes) -> Reply:
        try:
            completion = _Completion.model_validate_json(body)
        except ValidationError:
            return self._failed("the reply is not a chat completion")
        choice, usage = completion.choices[0], completion.usage or _Usage()
        text, cut = hide(choice.message.content or "", self._key), choice.finish_reason == "length"
        if choice.finish_reason in _GIVEN_UP:
            return self._failed(f"the server gave up: {choice.finish_reason}")
        tokens = (choice.logprobs and choice.logprobs.content) or []
        likeliest = [(t.token, t.logprob) for first in tokens[:1] for t in first.top_logprobs or ()]
        # A model that spent its tokens on reasoning would do so again.
        if not (text.strip() or cut or likeliest):
            return self._failed("the reply is empty")
        counts = usage.prompt_tokens or 0, usage.completion_tokens or 0
        # Where two tokens are spelt alike, the likelier stands.
        logprobs = dict(sorted((token, value) for token, value in likeliest if value is not None))
        return Reply(text, "cut" if cut else "complete", *counts, logprobs=logprobs)

    def _failed(self, cause: str) -> Reply:
        return Reply("", "failed", 0, 0, self._one_line(cause))

    def _one_line(self, text: object) -> str:
        return " ".join(hide(str(text), self._key).split())[:300]

    def _stop_if_hopeless(self, error: Any) -> None:
        """Raises `from None`, since the library's error quotes the server, which may quote the key."""
        if error.status_code == 401:  # not quoted at all: services show a part of the key here
            fault = "refuses the key" if self._key else "wants a key"
            raise UserError(
                f"{self.url} {fault}: set ${self.api_key_env}, or name another variable in llm.api_key_env"
            ) from None
        unknown = f"check llm.model={self.model}, and llm.base_url, which usually ends in /v1"
        advice = {
            402: "add credit, and run the same command again",
            404: unknown,
            405: unknown,
            429: "check the quota or lower llm.requests_per_minute, and run the same command again",
        }.get(error.status_code)
        if advice:
            said = self._one_line(error.body)
            raise UserError(f"{self.url} answers HTTP {error.status_code} ({said}): {advice}") from None

    async def _check_reachable(self, api: Any) -> None:
        """Any status shows that a server is there, and so does silence once it has taken the connection."""
        try:
            await api.with_options(max_retries=1, timeout=_REACH_SECONDS).models.with_raw_response.list()
        except openai.APIStatusError:
            return
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__ != "ReadTimeout":
                cause = self._one_line(error.__cause__ or "") or "timed out"
                raise UserError(
                    f"llm.base_url={self.url}: cannot be reached ({cause}): "
                    "start the server or correct the address, and run the same command again"
                ) from None
