"""Asks a model only what its cache does not hold."""

import logging
import time
from collections.abc import Callable, Generator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Protocol

from closeread.llm.batch_files import BatchFiles
from closeread.llm.exchange import Deliver, Reply, Request
from closeread.llm.store import Store
from runkit.errors import UserError
from runkit.files.cache import cache_root

log = logging.getLogger(__name__)

_PROGRESS_SECONDS = 30


def shared_cache() -> Path:
    return cache_root() / "llm"


class Backend(Protocol):
    identity: str  # changes whenever the same request might get another reply

    @property
    def calls(self) -> int: ...

    def answer(self, requests: Sequence[Request], deliver: Deliver) -> None: ...

    def stream(self, request: Request) -> Generator[Reply, None, None]: ...


class Client:
    """With no `base_url` or `batch`, `model` is a transformers folder or hub id. See docs/llm.md."""

    def __init__(
        self,
        *,
        model: str,
        base_url: str | None = None,
        api_key_env: str = "OPENAI_API_KEY",
        concurrency: int = 8,
        requests_per_minute: float | None = None,
        retries: int = 5,
        timeout: float = 120,
        extra_body: Mapping[str, Any] | None = None,
        batch_tokens: int = 16384,
        accelerator: str = "auto",
        precision: str = "auto",
        cache: Path | Literal[False] | None = None,
        batch: Path | None = None,
    ) -> None:
        for name, value in (
            ("concurrency", concurrency),
            ("requests_per_minute", requests_per_minute),
            ("timeout", timeout),
            ("batch_tokens", batch_tokens),
        ):
            if value is not None and not value > 0:
                raise UserError(f"llm.{name}={value}: must be above 0")
        if retries < 0:
            raise UserError(f"llm.retries={retries}: must be 0 or more")
        if extra_body and base_url is None and batch is None:
            raise UserError("llm.extra_body is sent to a server, and needs llm.base_url or llm.batch")
        self.model = model
        # Told how many replies are there, and of how many, as each is stored. Its exception ends `ask`.
        self.watch: Callable[[int, int], None] | None = None
        self._backend: Backend
        # The others are imported here, because their libraries take seconds to load.
        if batch is not None:
            self._backend = BatchFiles(model, Path(batch).expanduser(), extra_body or {})
            cache = False  # the results files are the record, so replacing one replaces its replies
        elif base_url is None:
            from closeread.llm.local import LocalModel

            self._backend = LocalModel(model, batch_tokens, accelerator, precision)
        else:
            from closeread.llm.server import Server

            self._backend = Server(
                model,
                base_url,
                api_key_env,
                concurrency,
                requests_per_minute,
                retries,
                timeout,
                extra_body or {},
            )
        root = Path(cache or shared_cache()).expanduser()
        self._store = None if cache is False else Store(root, self._backend.identity)

    @property
    def calls(self) -> int:
        """Requests that this object has sent or generated, each counted once however often it was retried."""
        return self._backend.calls

    def stream(self, request: Request) -> Generator[Reply, None, None]:
        """The reply so far, again and again. All but the last are `partial`, and none is cached.

        Closing the iterator stops the model.
        """
        return self._backend.stream(request)

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        """The replies, in order. Identical requests are made once."""
        keys = [request.key for request in requests]
        distinct = dict(zip(keys, requests, strict=True))
        replies = {key: reply for key in distinct if self._store and (reply := self._store.get(key))}
        cached, reported = len(replies), time.monotonic()

        def deliver(request: Request, reply: Reply) -> None:
            nonlocal reported
            replies[request.key] = reply
            if self._store and reply.status != "failed":
                self._store.put(request.key, reply)
            if self.watch:
                self.watch(len(replies), len(distinct))
            if time.monotonic() - reported >= _PROGRESS_SECONDS:
                reported = time.monotonic()
                log.info("%d of %d replies (%d from the cache)", len(replies), len(distinct), cached)

        if missing := [request for key, request in distinct.items() if key not in replies]:
            self._backend.answer(missing, deliver)
        if errors := [reply.error for reply in replies.values() if reply.status == "failed"]:
            log.warning("%d of %d requests failed, the first with: %s", len(errors), len(distinct), errors[0])
        return [replies[key] for key in keys]
