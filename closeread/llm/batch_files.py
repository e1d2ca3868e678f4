"""A model that is asked through files in OpenAI's Batch format, which the user takes to it and back."""

import json
import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from closeread.llm.completions import FEW_LOGPROBS, read_completion, request_body
from closeread.llm.exchange import Deliver, Reply, Request
from runkit.errors import UserError, Waiting, first_fault, writing
from runkit.files.atomic import write_whole
from runkit.files.cache import fingerprint
from runkit.files.records import json_lines, read_json

MOST_REQUESTS, MOST_BYTES = 50_000, 200_000_000  # in one file, at OpenAI
_REQUESTS = re.compile(r"requests-(\d+)\.jsonl")
_SUFFIXES = (".jsonl", ".json", ".ndjson", ".gz")
_AGAIN = "-again"  # ends the id of a second try
_LATER = "-later"  # ends the id of a request in place of one that was never run
_NEVER_RUN = ("batch_expired", "batch_cancelled")  # OpenAI's codes, which say nothing of the request


class _Response(BaseModel):
    status_code: int = 200
    body: Any = None


class _Result(BaseModel):
    custom_id: str
    response: _Response | None = None
    error: Any = None


class BatchFiles:
    """The folder holds the requests that this class writes, and results files under any other name.

    A request's `custom_id` is a fingerprint of what it asks, so no result can be taken for another's.
    """

    def __init__(self, model: str, folder: Path, extra_body: Mapping[str, Any]) -> None:
        self.model, self.folder, self._extra = model, folder, dict(extra_body)
        self.identity = fingerprint(model, self._extra)
        self._results: dict[str, Reply] = {}
        self._never_run: set[str] = set()
        self._taken: set[str] = set()
        self._new: dict[str, dict[str, Any]] = {}  # the lines that this object writes, by id
        self._awaited: set[Path] = set()

        asked, answered = self._read_folder()
        self._number = max(map(_number, asked), default=0) + 1
        written = set().union(*asked.values())
        self._strays = [file for file, ids in answered.items() if ids and not ids & written]
        # A file with no result at all is still on its way, and its requests must not be paid for twice.
        returned = set().union(*answered.values())
        self._sent = {name: file for file, ids in asked.items() if not ids & returned for name in ids}

    @property
    def calls(self) -> int:
        return len(self._taken)

    def answer(self, requests: Sequence[Request], deliver: Deliver) -> None:
        """Raises `Waiting` unless all have results. A request that failed is asked a second time."""
        replies = []
        for request in requests:
            first = self._current(fingerprint(self.identity, request.key))
            has_failed = first in self._results and self._results[first].status == "failed"
            name = self._current(first + _AGAIN) if has_failed else first
            if name in self._results:
                replies.append((request, self._results[name]))
                self._taken.add(first)
            elif name in self._sent:
                self._awaited.add(self._sent[name])
            else:
                self._new[name] = self._line(name, request)
        if len(replies) < len(requests):
            raise Waiting(self._instructions(sorted(self._awaited) + self._write()))
        for request, reply in replies:
            deliver(request, reply)

    def stream(self, request: Request) -> Generator[Reply, None, None]:
        raise UserError("llm.batch cannot give a reply at once: leave it out, and set llm.base_url")

    def _current(self, name: str) -> str:
        """Under its old id, a request that was never run would make its new file look answered."""
        while name in self._never_run and name not in self._results:
            name += _LATER
        return name

    def _read_folder(self) -> tuple[dict[Path, set[str]], dict[Path, set[str]]]:
        """The ids in each file of requests, and in each file of results."""
        asked: dict[Path, set[str]] = {}
        answered: dict[Path, set[str]] = {}
        for file in sorted(self.folder.glob("[!.]*")):
            if _REQUESTS.fullmatch(file.name):
                asked[file] = {_request_id(place, row) for place, row in read_json(file)}
            elif file.suffix.lower() in _SUFFIXES:
                rows = read_json(file) if file.stat().st_size else ()
                answered[file] = {self._take(place, row) for place, row in rows}
        return asked, answered

    def _take(self, place: str, row: Any) -> str:
        """Returns the result's id. Of two results for one request, the first usable one stands."""
        try:
            result = _Result.model_validate(row)
        except ValidationError as error:
            raise UserError(f"{place}: is not a batch's result ({first_fault(error)})") from error
        if result.response is None and result.error is None:
            raise UserError(f"{place}: has no response and no error, so it is not a batch's result")
        was_run = not (isinstance(result.error, dict) and result.error.get("code") in _NEVER_RUN)
        earlier = self._results.get(result.custom_id)
        if not was_run:
            self._never_run.add(result.custom_id)
        elif earlier is None or earlier.status == "failed":
            self._results[result.custom_id] = _reply(result)
        return result.custom_id

    def _line(self, name: str, request: Request) -> dict[str, Any]:
        request = replace(request, top_logprobs=min(request.top_logprobs, FEW_LOGPROBS))
        body = request_body(self.model, request, self._extra)
        return {"custom_id": name, "method": "POST", "url": "/v1/chat/completions", "body": body}

    def _write(self) -> list[Path]:
        """Steps that do not depend on each other come here in turn, and add to the same files."""
        files = []
        with writing(self.folder, "llm.batch can name another folder"):
            self.folder.mkdir(parents=True, exist_ok=True)
            for number, lines in enumerate(_within_limits(self._new), self._number):
                files.append(self.folder / f"requests-{number:03}.jsonl")
                write_whole(files[-1], "".join(lines))
        return files

    def _instructions(self, files: Sequence[Path]) -> str:
        results = " and ".join(file.name.replace("requests", "results") for file in files)
        text = (
            f"Run {' and '.join(map(str, files))} as a batch, save the output in the same folder as "
            f"{results}, and run this command again."
        )
        if failed := [name.removesuffix(_AGAIN) for name in self._new if name.endswith(_AGAIN)]:
            cause = self._results[failed[0]].error
            text += f" {len(failed):,} request(s) are asked again. The first had failed with: {cause}"
        if self._strays:
            text += f" {self._strays[0].name} answers none of the requests in that folder."
        return text


def _number(file: Path) -> int:
    return int(file.stem.removeprefix("requests-"))


def _request_id(place: str, row: Any) -> str:
    if not (isinstance(row, dict) and "custom_id" in row and "body" in row):
        raise UserError(f"{place}: is not a request: give a file of results a name such as results-001.jsonl")
    return str(row["custom_id"])


def _reply(result: _Result) -> Reply:
    response = result.response
    if result.error or response is None:
        return Reply.failure(str(result.error))
    if response.status_code != 200:
        return Reply.failure(f"HTTP {response.status_code}: {response.body}")
    return read_completion(json.dumps(response.body))


def _within_limits(rows: Mapping[str, Mapping[str, Any]]) -> Iterator[list[str]]:
    """The lines of each file."""
    lines: list[str] = []
    size = 0
    for row in rows.values():
        line = json_lines([row])
        length = len(line.encode())
        if lines and (len(lines) == MOST_REQUESTS or size + length > MOST_BYTES):
            yield lines
            lines, size = [], 0
        lines.append(line)
        size += length
    if lines:
        yield lines
