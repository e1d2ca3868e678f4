"""Responses that outlive a network cut. Left alone, Gradio reloads the page, and all that it held is lost.

page.js gives each call an id. After a cut it repeats the call, and says how many bytes it has received.
The call runs only once, apart from any connection, and each repeat gets the rest of its response.
"""

import asyncio
import json
from collections.abc import AsyncIterator

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

KEPT_SECONDS = 600  # in memory, after the last connection has ended

_CAUSE = "The app was restarted, or was out of reach for too long: try again"
_LOST = [  # in Gradio's own messages, which end the page's events and do not reload it
    {
        "msg": "log",
        "level": "warning",
        "title": "Not finished",
        "log": _CAUSE,
        "duration": 20,
        "visible": True,
    },
    {"msg": "unexpected_error", "message": _CAUSE},
    {"msg": "close_stream"},
]
_LOST_STREAM = "".join(f"data: {json.dumps(message)}\n\n" for message in _LOST)


class Resumable:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app
        self._calls: dict[str, _Call] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope) if scope["type"] == "http" else Headers()
        if not (key := headers.get("x-call-id")):
            return await self.app(scope, receive, send)
        try:
            body = await Request(scope, receive).body()
        except ClientDisconnect:
            return None
        received = int(headers.get("x-bytes-received", 0))
        if key not in self._calls:
            if received:
                return await Response(_LOST_STREAM)(scope, receive, send)
            self._calls[key] = _Call(self.app, scope, body)
        call = self._calls[key]
        call.connections += 1
        try:
            await (await call.response(received))(scope, receive, send)
        finally:
            asyncio.get_running_loop().call_later(KEPT_SECONDS, self._release, key)

    def _release(self, key: str) -> None:
        self._calls[key].connections -= 1
        if not self._calls[key].connections:
            self._calls.pop(key).task.cancel()


class _Call:
    """One request to the app, and its response so far."""

    def __init__(self, app: ASGIApp, scope: Scope, body: bytes) -> None:
        self.connections = 0
        self._start: Message = {"status": 500, "headers": []}
        self._body, self._news = bytearray(), asyncio.Condition()
        self._is_started = self._is_done = False
        self.task = asyncio.create_task(self._run(app, dict(scope), body))

    async def response(self, received: int) -> Response:
        async with self._news:
            await self._news.wait_for(lambda: self._is_started or self._is_done)
        headers = Headers(raw=self._start["headers"])
        return StreamingResponse(
            self._rest(received), self._start["status"], media_type=headers.get("content-type")
        )

    async def _rest(self, sent: int) -> AsyncIterator[bytes]:
        while sent < len(self._body) or not self._is_done:
            async with self._news:
                if sent >= len(self._body) and not self._is_done:
                    await self._news.wait()
            part = bytes(self._body[sent:])
            sent += len(part)
            yield part

    async def _run(self, app: ASGIApp, scope: Scope, body: bytes) -> None:
        incoming: asyncio.Queue[Message] = asyncio.Queue()  # which never tells of a disconnection
        incoming.put_nowait({"type": "http.request", "body": body})
        try:
            await app(scope, incoming.get, self._record)
        finally:
            self._is_done = True
            await self._announce()

    async def _record(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self._start, self._is_started = message, True
        self._body += message.get("body", b"")
        await self._announce()

    async def _announce(self) -> None:
        async with self._news:
            self._news.notify_all()
