"""An OpenAI-compatible server on a loopback port, which answers as a test tells it to."""

import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

HANG = object()  # no response until the server stops
DROP = object()  # the connection closes with no response


@dataclass
class Response:
    body: object  # bytes as they are, and anything else as JSON
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Call:
    body: dict
    authorization: str
    time: float

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


def completion(text, finish_reason="stop", **message):
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish_reason}
    return Response({"choices": [choice], "usage": {"prompt_tokens": 7, "completion_tokens": 3}})


def failure(status, message="no", retry_after=0.001):
    """By default it asks for next to no wait, which spares a test the client's backoff."""
    return Response({"error": {"message": message}}, status, {"Retry-After": str(retry_after)})


@contextmanager
def scripted_server(*script):
    """Yields an object with `url`, and `calls`: every chat request so far.

    Each step of the script answers one call, and the last answers all the rest. A step is a reply's text,
    a Response, HANG, DROP, or a function from the Call to one of those. A call that asks for a stream also
    takes an iterator of pieces of text, which may end with DROP.
    """
    calls, lock, stopping = [], threading.Lock(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            call = Call(body, self.headers.get("Authorization", ""), time.monotonic())
            with lock:
                step = script[min(len(calls), len(script) - 1)]
                calls.append(call)
            step = step(call) if callable(step) else step
            if step is HANG:
                stopping.wait()
            elif step is not DROP:
                with suppress(ConnectionError):  # the client was killed, or gave up
                    step = completion(step) if isinstance(step, str) else step
                    if not isinstance(step, Response):
                        self.stream(step, "stop")
                    elif body.get("stream") and step.status == 200:
                        [choice] = step.body["choices"]
                        self.stream([choice["message"]], choice["finish_reason"])
                    else:
                        self.respond(step)

        def stream(self, pieces, finish_reason):
            def send(delta, ending):
                chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": ending}]}
                self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

            self.send_response(200)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for piece in pieces:
                if piece is DROP:
                    return
                send(piece if isinstance(piece, dict) else {"content": piece}, None)
            send({}, finish_reason)
            self.wfile.write(b"data: [DONE]\n\n")

        def do_GET(self):
            self.respond(failure(404))

        def respond(self, response):
            body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
            self.send_response(response.status)
            headers = {"Content-Type": "application/json", "Content-Length": len(body), **response.headers}
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}/v1", calls=calls)
        finally:
            stopping.set()
            server.shutdown()
