"""A transformers model in this process."""

from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import torch
from transformers import AutoModelForCausalLM, GenerationConfig, TopPLogitsWarper
from transformers.cache_utils import DynamicCache, DynamicLayer
from transformers.utils import cached_file

from closeread.chat import ChatFormat
from closeread.llm.batches import Row, plan_batches
from closeread.llm.exchange import Deliver, Reply, Request
from runkit.distributed.machine import DTYPES, avoid_cudnn_attention, pick_accelerator, pick_precision
from runkit.errors import UserError
from runkit.files.cache import fingerprint
from runkit.files.loading import WEIGHT_SUFFIXES, ModelSource

_MODEL_SUFFIXES = (*WEIGHT_SUFFIXES, ".json", ".jinja", ".model", ".txt")


class LocalModel:
    """Its weights are not loaded until a reply is needed."""

    def __init__(self, name: str, batch_tokens: int, accelerator: str, precision: str) -> None:
        self.device, self.dtype = _placement(accelerator, precision)
        self.source, self.batch_tokens = ModelSource(name, "llm.model"), batch_tokens
        self.calls = 0
        self._prefix: tuple[list[int], Any] = [], None  # the last that was read, with its keys and values
        self._stamps = self._files()
        self.config, self.chat = self.source.config.get_text_config(), ChatFormat(self.source.tokenizer)
        with self.source.reading():
            self.identity = fingerprint(self._version(), self.dtype)

    def answer(self, requests: Sequence[Request], deliver: Deliver, streamer: Any = None) -> None:
        context = getattr(self.config, "max_position_embeddings", None)
        rows = []
        for request in requests:
            prompt = self.chat.prompt(request.messages)
            room = min(request.max_tokens, context - len(prompt)) if context else request.max_tokens
            if room > 0:
                rows.append(Row(request, prompt, room))
            else:
                error = f"the prompt has {len(prompt)} tokens, and the model reads {context} with its reply"
                deliver(request, Reply("", "failed", len(prompt), 0, error))
        for shared, batch in plan_batches(rows, self.batch_tokens):
            try:
                generated = self._generate(batch, shared, streamer)
            except torch.OutOfMemoryError as error:
                raise self.source.error(
                    f"out of GPU memory: lower llm.batch_tokens={self.batch_tokens}, "
                    "or serve the model and set llm.base_url"
                ) from error
            self.calls += len(batch)
            for row, reply in zip(batch, generated, strict=True):
                deliver(row.request, reply)

    def stream(self, request: Request) -> Generator[Reply, None, None]:
        streamer, tokens, replies = _Streamer(), [], []
        with ThreadPoolExecutor(1) as thread:
            work = thread.submit(self.answer, [request], lambda _, reply: replies.append(reply), streamer)
            work.add_done_callback(lambda _: streamer.tokens.put(None))
            try:
                for token in iter(streamer.tokens.get, None):
                    tokens.append(token)
                    # A character may take several tokens.
                    text = self._text(streamer.prompt, tokens).rstrip("\ufffd")
                    yield Reply(text, "partial", len(streamer.prompt), len(tokens))
            finally:
                streamer.is_wanted = False
        work.result()
        yield replies[0]

    def _generate(self, batch: Sequence[Row], shared: int, streamer: Any) -> list[Reply]:
        """The rows' first `shared` tokens are alike, and read once. Padding comes after them."""
        past = self._read_prefix(batch[0].prompt[:shared], len(batch)) if shared else None
        if past is None:
            shared = 0
        width = max(len(row.prompt) for row in batch)
        ids, mask = [], []
        for row in batch:
            padding = width - len(row.prompt)
            ids.append(row.prompt[:shared] + [self.chat.end_of_turn] * padding + row.prompt[shared:])
            mask.append([1] * shared + [0] * padding + [1] * (len(row.prompt) - shared))
        sampler = _Sampler([row.request for row in batch], self.device)
        output = self._model.generate(
            input_ids=torch.tensor(ids, device=self.device),
            attention_mask=torch.tensor(mask, device=self.device),
            max_new_tokens=batch[0].room,
            logits_processor=[sampler],
            cache=past,
            streamer=streamer,
        )
        return list(map(self._reply, batch, output[:, width:].tolist(), sampler.likeliest))

    @torch.no_grad()
    def _read_prefix(self, prefix: list[int], rows: int) -> DynamicCache | None:
        """None unless every layer has full attention: a window or a recurrence would count the padding."""
        if not all(type(layer) is DynamicLayer for layer in DynamicCache(config=self.config).layers):
            return None
        if self._prefix[0] != prefix:
            past = DynamicCache(config=self.config)
            self._model.base_model(torch.tensor([prefix], device=self.device), cache=past, use_cache=True)
            self._prefix = prefix, past
        past = deepcopy(self._prefix[1])
        past.batch_repeat_interleave(rows)
        return past

    def _reply(self, row: Row, tokens: list[int], likeliest: list[tuple[int, float]]) -> Reply:
        end, decode = self._end(tokens), self.chat.tokenizer.decode
        text = self._text(row.prompt, tokens)
        logprobs = dict(sorted((decode([token]), value) for token, value in likeliest))
        if end is None:
            return Reply(text, "cut", len(row.prompt), len(tokens), logprobs=logprobs)
        return Reply(text, "complete", len(row.prompt), end + 1, logprobs=logprobs)

    def _end(self, tokens: list[int]) -> int | None:
        stops = self._model.generation_config.eos_token_id
        return next((index for index, token in enumerate(tokens) if token in stops), None)

    def _text(self, prompt: list[int], tokens: list[int]) -> str:
        decode = self.chat.tokenizer.decode
        text = decode(tokens[: self._end(tokens)], clean_up_tokenization_spaces=False)
        # Or cut reasoning would pass for an answer.
        return f"<think>{text}" if decode(prompt[-8:]).rstrip().endswith("<think>") else text

    @cached_property
    def _model(self) -> Any:
        if self._files() != self._stamps:  # the new weights' replies would be cached as the old ones'
            raise self.source.error("changed while in use: run the same command again")
        model, report = self.source.read_model(AutoModelForCausalLM, dtype=self.dtype)
        if lost := sorted(report["missing_keys"]):
            raise self.source.error(f"has no weights for {lost[0]} ({len(lost)} in all)")
        stops = {self.chat.end_of_turn}
        for own in (model.generation_config.eos_token_id, getattr(self.config, "eos_token_id", None)):
            stops.update([own] if isinstance(own, int) else own or [])
        # Replaced whole, because generate() fills whatever it is not told from the model's own settings.
        model.generation_config = GenerationConfig(
            do_sample=False, use_cache=True, eos_token_id=sorted(stops), pad_token_id=self.chat.end_of_turn
        )
        avoid_cudnn_attention()
        return model.to(self.device)

    def _files(self) -> dict[Path, int]:
        """A folder's model files, and when each was written."""
        return {path: path.stat().st_mtime_ns for path in self.source.paths(_MODEL_SUFFIXES)}

    def _version(self) -> object:
        """What a folder's files hold, since training on rewrites them in place; or a hub model's commit."""
        if not self._stamps:
            return self.source.name, Path(str(cached_file(self.source.name, "config.json"))).parent.name
        return self.source.digests(_MODEL_SUFFIXES)


class _Streamer:
    """What `generate` hands a prompt to, and then each new token."""

    def __init__(self) -> None:
        self.prompt: list[int] = []
        self.tokens: SimpleQueue[int | None] = SimpleQueue()
        self.is_wanted = True

    def put(self, ids: torch.Tensor) -> None:
        if not self.is_wanted:
            raise CancelledError
        if self.prompt:
            self.tokens.put(int(ids.item()))
        else:
            self.prompt = ids[0].tolist()

    def end(self) -> None:
        pass


class _Sampler:
    """Draws each row's token with a generator of its own, so that a sample does not depend on its batch."""

    def __init__(self, requests: Sequence[Request], device: str) -> None:
        self.wanted = [request.top_logprobs for request in requests]
        self.likeliest: list[list[tuple[int, float]]] = []  # each row's first tokens, with log-probabilities
        self.rows = [
            (index, request, torch.Generator(device).manual_seed(int(request.key, 16)))
            for index, request in enumerate(requests)
            if request.temperature
        ]

    def __call__(self, ids: Any, scores: Any) -> Any:
        if not scores.amax(-1).isfinite().all():  # the reply would be nonsense, and cached
            raise UserError("the model's output is not finite: set llm.precision to bf16-mixed or 32-true")
        if not self.likeliest:
            values, tokens = scores.log_softmax(-1).topk(min(max(self.wanted), scores.shape[1]))
            rows = zip(tokens.tolist(), values.tolist(), self.wanted, strict=True)
            self.likeliest = [
                list(zip(top, logprobs, strict=True))[:wanted] for top, logprobs, wanted in rows
            ]
        for index, request, generator in self.rows:
            logits = scores[index : index + 1] / request.temperature
            if request.top_p < 1:
                logits = TopPLogitsWarper(request.top_p)(ids, logits)
            token = torch.multinomial(logits[0].softmax(-1), 1, generator=generator)
            scores[index, token] = torch.inf  # which the greedy search then takes
        return scores


def _placement(accelerator: str, precision: str) -> tuple[str, torch.dtype]:
    for key, value, known in (
        ("accelerator", accelerator, ("auto", "cpu", "cuda")),
        ("precision", precision, ("auto", *DTYPES)),
    ):
        if value not in known:
            raise UserError(f"llm.{key}={value}: choose one of {', '.join(known)}")
    try:
        device = pick_accelerator(accelerator)
        # With no optimizer to need fp32 weights, "mixed" would only double the memory.
        return device, DTYPES[pick_precision(precision, device)]
    except UserError as error:
        raise UserError(str(error).replace("trainer.", "llm.")) from error
