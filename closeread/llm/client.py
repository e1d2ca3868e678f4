"""Asks a model only what its cache does not hold."""

import logging
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from closeread.llm.exchange import Deliver, Reply, Request
from closeread.llm.store import Store
from runkit.cache import cache_root
from runkit.errors import UserError

log = logging.getLogger(__name__)

_PROGRESS_SECONDS = 30


class Backend(Protocol):
    identity: str  # changes whenever the same request might get another reply
    calls: int

    def answer(self, requests: Sequence[Request], deliver: Deliver) -> None: ...


class Client:
    """With no `base_url`, `model` is a transformers folder or hub id. docs/llm.md has every argument."""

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
        cache: Path | None = None,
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
        if extra_body and base_url is None:
            raise UserError("llm.extra_body is sent to a server, and needs llm.base_url")
        self.model = model
        self._backend: Backend
        # Imported here, because each backend's libraries take seconds to load.
        if base_url is None:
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
        self._store = Store(Path(cache or cache_root() / "llm").expanduser(), self._backend.identity)

    @property
    def calls(self) -> int:
        """Requests that this object has sent or generated, each counted once however often it was retried."""
        return self._backend.calls

    def ask(self, requests: Sequence[Request]) -> list[Reply]:
        """The replies, in order. Identical requests are made once."""
        keys = [request.key for request in requests]
        distinct = dict(zip(keys, requests, strict=True))
        replies = {key: reply for key in distinct if (reply := self._store.get(key))}
        cached, reported = len(replies), time.monotonic()

        def deliver(request: Request, reply: Reply) -> None:
            nonlocal reported
            replies[request.key] = reply
            if reply.status != "failed":
                self._store.put(request.key, reply)
            if time.monotonic() - reported >= _PROGRESS_SECONDS:
                reported = time.monotonic()
                log.info("%d of %d replies (%d from the cache)", len(replies), len(distinct), cached)

        if missing := [request for key, request in distinct.items() if key not in replies]:
            self._backend.answer(missing, deliver)
        if errors := [reply.error for reply in replies.values() if reply.status == "failed"]:
            log.warning("%d of %d requests failed, the first with: %s", len(errors), len(distinct), errors[0])
        return [replies[key] for key in keys]
