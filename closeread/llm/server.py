"""A model behind an OpenAI-compatible server."""

import time
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import anyio
from anyio.from_thread import start_blocking_portal

from closeread.llm.completions import FEW_LOGPROBS, GIVEN_UP, read_completion, request_body
from closeread.llm.credentials import checked_url, hide, hide_so_far, read_key
from closeread.llm.exchange import Deliver, NoLogprobs, Reply, Request
from runkit.errors import UserError, import_extra
from runkit.files.cache import fingerprint

openai = import_extra("openai", "llm")

_GREETING = [{"role": "user", "content": "Say OK."}]
_FAILURES_IN_A_ROW = 16  # before the server is suspected, and not the requests
_REACH_SECONDS = 5
_OLLAMA = b'"fp_ollama"'  # its system_fingerprint
_ALWAYS_READ = (
    1024  # bytes, and so tokens at most, of a prompt. Ollama's default context was never under 2,048
)
_REASONING = ("reasoning_content", "reasoning")
_PADDING = "1 2 3 4\n"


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
        self._extra = dict(extra_body)
        self._limit_field = "max_tokens"  # the only name that some servers know, and others ignore a new one
        self._most_logprobs: int | None = None  # until the server refuses a number
        self.calls = 0
        self._interval = 60 / requests_per_minute if requests_per_minute else 0
        self._next_turn = 0.0
        self._has_answered = False
        self._failures = 0
        self._longest_read = _ALWAYS_READ

    def answer(self, requests: Sequence[Request], deliver: Deliver) -> None:
        # A loop in a thread of its own works inside a notebook's, and Ctrl-C cancels the calls in flight.
        with start_blocking_portal() as portal:
            try:
                portal.call(self._answer_all, requests, deliver)
            except ExceptionGroup as group:
                raise group.exceptions[0] from None

    def stream(self, request: Request) -> Generator[Reply, None, None]:
        self.calls += 1
        text, ending, reasoned = "", None, False

        def failed(cause: str) -> Reply:
            return replace(self._failed(cause), text=hide_so_far(text, self._key))

        try:
            with (
                openai.OpenAI(**self._connection(), max_retries=self.retries) as api,
                self._open_stream(api, request) as chunks,
            ):
                for choice in (choice for chunk in chunks for choice in chunk.choices or ()):
                    ending = choice.finish_reason or ending
                    reasoned |= any(getattr(choice.delta, name, None) for name in _REASONING)
                    if choice.delta and choice.delta.content:
                        text += choice.delta.content
                        yield Reply(hide_so_far(text, self._key), "partial", 0, 0)
        except openai.APIStatusError as error:
            self._stop_if_hopeless(error)
            yield self._failed(f"HTTP {error.status_code}: {error.body}")
        except (openai.APIError, ValueError) as error:  # the last is a line of bad JSON
            yield failed(f"the connection to {self.url} broke: {error.__cause__ or error}")
        else:
            if ending is None or ending in GIVEN_UP:
                yield failed(f"the server gave up: {ending or 'the stream ended early'}")
            elif not text.strip() and ending != "length":
                yield self._failed("the reply is empty")
            else:
                whole = Reply(hide(text, self._key), "complete", 0, 0, reasoned=reasoned)
                yield replace(whole, status="cut") if ending == "length" else whole

    def _open_stream(self, api: Any, request: Request) -> Any:
        while True:
            body = self._body(request)
            try:
                return api.chat.completions.create(**_arguments(body), stream=True)
            except openai.APIStatusError as error:
                if not self._adapt(body, error):
                    raise

    def _connection(self) -> dict[str, Any]:
        # Given neither a key nor its header, the library looks in its own variables.
        key = self._key or "none"
        headers = {"Authorization": f"Bearer {key}"}
        return {"base_url": self.url, "api_key": key, "default_headers": headers, "timeout": self.timeout}

    def _body(self, request: Request) -> dict[str, Any]:
        if self._most_logprobs is not None:
            request = replace(request, top_logprobs=min(request.top_logprobs, self._most_logprobs))
        body = request_body(self.model, request, self._extra)
        if "max_tokens" in body:
            body.setdefault(self._limit_field, body.pop("max_tokens"))
        return body

    def _adapt(self, body: Mapping[str, Any], error: Any) -> bool:
        """Whether the server has refused a field that can be sent in another way from now on."""
        said = str(error.body)
        if "max_tokens" in body and "Use 'max_completion_tokens' instead" in said:
            self._limit_field = "max_completion_tokens"  # OpenAI's reasoning models
            return True
        is_too_many = error.status_code in (400, 422) and body.get("top_logprobs", 0) > FEW_LOGPROBS
        if is_too_many and "logprobs" in said and "top_logprobs" not in self._extra:
            self._most_logprobs = FEW_LOGPROBS
            return True
        return False

    async def _answer_all(self, requests: Sequence[Request], deliver: Deliver) -> None:
        waiting = iter(requests)

        async def work() -> None:
            for request in waiting:
                self.calls += 1
                deliver(request, await self._ask(api, request))

        hooked = openai.DefaultAsyncHttpxClient(event_hooks={"request": [self._wait_for_turn]})
        async with openai.AsyncOpenAI(**self._connection(), http_client=hooked) as api:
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
        tries = 0
        while True:
            completions = api.with_options(max_retries=self.retries - tries).chat.completions
            body = self._body(request)
            try:
                response = await completions.with_raw_response.create(**_arguments(body))
            except openai.APIStatusError as error:
                if self._adapt(body, error):
                    continue
                self._stop_if_hopeless(error)
                if request.top_logprobs and error.status_code < 500 and "logprob" in str(error.body):
                    raise self._no_logprobs() from None
                return self._failed(f"HTTP {error.status_code}: {error.body}"), error.status_code < 500
            except openai.APITimeoutError:
                return self._failed(f"no reply within llm.timeout={self.timeout} seconds"), False
            except openai.APIConnectionError as error:
                await self._check_reachable(api)
                return self._failed(f"the connection broke: {error.__cause__}"), False
            reply = read_completion(response.content)
            reply = replace(reply, text=hide(reply.text, self._key))
            if reply.status != "failed":
                self._has_answered, self._failures = True, 0
                # llama.cpp gives none for a token that is only a part of a character.
                if request.top_logprobs and not reply.logprobs and reply.text.strip("\ufffd"):
                    raise self._no_logprobs()
                if _OLLAMA in response.content:
                    await self._check_read_whole(completions, request, reply)
            # The library takes any 200 for a success, so these retries are ours, out of the same allowance.
            tries += response.retries_taken + 1
            if reply.status != "failed" or tries > self.retries:
                return reply, False
            await anyio.sleep(min(2**tries / 4, 8))

    async def _check_read_whole(self, completions: Any, request: Request, reply: Reply) -> None:
        """Ollama silently drops the start of a long prompt. If it has, a longer start adds no tokens."""
        size = sum(len(message["content"].encode()) for message in request.messages)
        # What is left of one message fills the context, or half of it, to within a few tokens.
        is_round = reply.prompt_tokens > 1000 and (reply.prompt_tokens + 2) % 1024 < 8
        if size <= self._longest_read and not is_round:
            return
        messages = [dict(message) for message in request.messages]
        first = next((message for message in messages if message["role"] != "system"), messages[0])
        first["content"] = _PADDING + first["content"]
        body = self._body(Request(messages, max_tokens=1))
        try:
            padded = read_completion((await completions.with_raw_response.create(**_arguments(body))).content)
        except openai.APIError as error:
            padded = self._failed(str(error))
        if padded.status == "failed":
            raise UserError(
                f"{self.url}: whether it reads a whole prompt could not be checked: {padded.error}"
            )
        if padded.prompt_tokens <= reply.prompt_tokens:
            raise UserError(
                f"{self.url} read only {reply.prompt_tokens:,} tokens of a longer prompt: start Ollama with "
                "a higher OLLAMA_CONTEXT_LENGTH, such as 32768, and run the same command again"
            )
        self._longest_read = max(self._longest_read, size)

    def _no_logprobs(self) -> NoLogprobs:
        return NoLogprobs(
            f"{self.url} gives no log-probabilities for llm.model={self.model}: "
            "use a server that does, such as vLLM or llama.cpp, or a local model"
        )

    def _failed(self, cause: str) -> Reply:
        return Reply.failure(hide(cause, self._key))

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


def _arguments(body: Mapping[str, Any]) -> dict[str, Any]:
    """The library wants these two by name, and sends any other field as it is."""
    return {"model": body["model"], "messages": body["messages"], "extra_body": dict(body)}
