"""A model with its sampling settings: replies as text or as checked objects, and what they cost."""

import json
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from closeread.answers import after_reasoning
from closeread.chat import Message
from closeread.llm.client import Client
from closeread.llm.exchange import Reply, Request
from runkit.errors import Waiting, first_fault

Form = TypeVar("Form", bound=BaseModel)
Outcome = TypeVar("Outcome")
Prompt = str | Sequence[Message]

_OPENING = re.compile(r'\{\s*"')
_MOST_OPENINGS = 100  # each is parsed from, so a reply that loops on one would take quadratic time
_AGAIN = (
    "That reply cannot be used: {}. Reply again with the corrected JSON object alone, in the same language."
)


@dataclass(frozen=True)
class Rejection:
    """`invalid` is not the form, and `unfit` is the form but did not pass the caller's check."""

    kind: Literal["failed", "cut", "invalid", "unfit"]
    cause: str


class Asker:
    """`sampling` is a `Request`'s other fields. Each method takes them too, for that call alone.

    A reply that is cut because the model reasoned is asked for again, with `reasoning_tokens` more room.
    """

    def __init__(self, client: Client, *, reasoning_tokens: int = 0, **sampling: Any) -> None:
        self.client, self.model, self.reasoning_tokens = client, client.model, reasoning_tokens
        self._request = Request([], **sampling)
        self.max_tokens = self._request.max_tokens
        self._used: Counter[str] = Counter()

    @property
    def usage(self) -> dict[str, float]:
        """As metrics. The requests and tokens are the whole job's, with those of the cached replies."""
        names = ("requests", "prompt_tokens", "completion_tokens", "cached")
        totals = {name: self._used[name] for name in names}
        return {f"llm/{name}": count for name, count in (totals | {"calls": self.client.calls}).items()}

    def ask(self, prompts: Sequence[Prompt], **sampling: Any) -> list[Reply]:
        requests = [replace(self._request, messages=_messages(prompt), **sampling) for prompt in prompts]
        replies = self._ask(requests)
        if short := [n for n, request in enumerate(requests) if self._needs_room(request, replies[n])]:
            for index, reply in zip(
                short, self._ask([self._roomier(requests[n]) for n in short]), strict=True
            ):
                replies[index] = reply
        return replies

    def _needs_room(self, request: Request, reply: Reply) -> bool:
        has_reasoned = reply.reasoned or not reply.text or after_reasoning(reply.text) != reply.text
        is_cut = reply.status == "cut" and not request.top_logprobs  # those ask for a first token alone
        return self.reasoning_tokens > 0 and is_cut and has_reasoned

    def _roomier(self, request: Request) -> Request:
        return replace(request, max_tokens=request.max_tokens + self.reasoning_tokens)

    def _ask(self, requests: Sequence[Request]) -> list[Reply]:
        replies = self.client.ask(requests)
        for reply in {request.key: reply for request, reply in zip(requests, replies, strict=True)}.values():
            self._used.update(
                requests=1,
                prompt_tokens=reply.prompt_tokens,
                completion_tokens=reply.completion_tokens,
                cached=int(reply.cached),
            )
        return replies

    def stream(self, prompt: Prompt, **sampling: Any) -> Generator[Reply, None, None]:
        """As `Client.stream`."""
        request = replace(self._request, messages=_messages(prompt), **sampling)
        with closing(self.client.stream(request)) as replies:
            for reply in replies:
                if self._needs_room(request, reply):
                    yield from self.client.stream(self._roomier(request))
                else:
                    yield reply

    def fill(
        self,
        prompts: Sequence[Prompt],
        form: type[Form],
        check: Callable[[int, Form], str | None] | None = None,
        tries: int = 2,
        **sampling: Any,
    ) -> list[Form | Rejection]:
        """A JSON object for each prompt. One that cannot be used is shown to the model, with the cause.

        Args:
            check: Given a prompt's index and its object, says what is wrong with it, if anything.
            tries: The most calls for a prompt. One that failed or was cut is not made again.
        """
        results: dict[int, Form | Rejection] = {}
        waiting = dict(enumerate(map(_messages, prompts)))
        for _ in range(max(tries, 1)):
            asked, waiting = waiting, {}
            for index, reply in zip(asked, self.ask(list(asked.values()), **sampling), strict=True):
                result = parse(reply, form)
                if check and not isinstance(result, Rejection) and (cause := check(index, result)):
                    result = Rejection("unfit", cause)
                results[index] = result
                if isinstance(result, Rejection) and result.kind in ("invalid", "unfit"):
                    waiting[index] = [
                        *asked[index],
                        {"role": "assistant", "content": after_reasoning(reply.text)},
                        {"role": "user", "content": _AGAIN.format(result.cause)},
                    ]
        return [results[index] for index in range(len(prompts))]


def side_by_side(steps: Iterable[Callable[[], Outcome]]) -> list[Outcome]:
    """Takes steps that do not depend on each other, so that in batch mode they share one round of files."""
    outcomes, waiting = [], None
    for step in steps:
        try:
            outcomes.append(step())
        except Waiting as error:
            waiting = error  # the last names the files of them all
    if waiting:
        raise waiting
    return outcomes


def parse(reply: Reply, form: type[Form]) -> Form | Rejection:
    """The last JSON object after any reasoning that fits the form, fenced or not."""
    if reply.status == "failed":
        return Rejection("failed", reply.error)
    text = after_reasoning(reply.text)
    result: Form | Rejection = Rejection("invalid", "it holds no whole JSON object")
    end = 0
    for opening in list(_OPENING.finditer(text))[:_MOST_OPENINGS]:
        if opening.start() < end:
            continue
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(text, opening.start())
            result = form.model_validate_json(json.dumps(value))
        except ValidationError as error:
            if isinstance(result, Rejection):
                result = Rejection("invalid", first_fault(error))
        except json.JSONDecodeError as error:
            end = error.pos  # or a part of a broken object would pass for the whole
        except (ValueError, RecursionError):
            break
    if isinstance(result, Rejection) and reply.status == "cut":
        return Rejection("cut", "the reply was cut: raise llm.max_tokens")
    return result


def _messages(prompt: Prompt) -> Sequence[Message]:
    return [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
