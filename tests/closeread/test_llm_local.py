import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig, LlamaConfig, LlamaForCausalLM

from closeread.chat import ChatFormat
from closeread.llm import Client, Request
from runkit.errors import UserError

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = ["学而时习之", "Hi", "one two three four five six seven", "Why?"]


def asking(*prompts, max_tokens=6, **settings):
    return [Request([{"role": "user", "content": prompt}], max_tokens, **settings) for prompt in prompts]


def save_weights(folder, seed):
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = LlamaConfig(
        vocab_size=49152, max_position_embeddings=64, initializer_range=0.5, eos_token_id=0, **sizes
    )
    torch.manual_seed(seed)
    model = LlamaForCausalLM(config)
    model.save_pretrained(folder)
    return model


@pytest.fixture(scope="module")
def words():
    return AutoTokenizer.from_pretrained(SMOL)


@pytest.fixture(scope="module")
def original(tmp_path_factory, words):
    folder = tmp_path_factory.mktemp("llama")
    save_weights(folder, 0)
    words.save_pretrained(folder)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    """An untrained model with SmolLM2's tokenizer, which a test may change."""
    return shutil.copytree(original, tmp_path / "model")


@pytest.fixture
def client(folder, tmp_path):
    usual = {"model": str(folder), "cache": tmp_path / "cache", "accelerator": "cpu", "precision": "32-true"}
    return lambda **settings: Client(**usual | settings)


def greedy(folder, words, request):
    """The reply's tokens, without generate()."""
    model, ids = AutoModelForCausalLM.from_pretrained(folder), ChatFormat(words).prompt(request.messages)
    for _ in range(request.max_tokens):
        ids.append(int(model(torch.tensor([ids])).logits[0, -1].argmax()))
    return ids[-request.max_tokens :]


def test_batched_equals_one_at_a_time(client, tmp_path, monkeypatch):
    def counted(model, **inputs):
        rows, width = inputs["input_ids"].shape
        batches.append((rows, rows * (width + inputs["max_new_tokens"])))
        return generate(model, **inputs)

    batches, generate = [], LlamaForCausalLM.generate
    monkeypatch.setattr(LlamaForCausalLM, "generate", counted)
    requests = [*asking(*PROMPTS), *asking(*PROMPTS, temperature=1, top_p=0.9), *asking("Hi", max_tokens=2)]
    batched = client(batch_tokens=250).ask(requests)
    assert max(rows for rows, _ in batches) >= 4
    assert max(tokens for _, tokens in batches) <= 250
    assert batched == client(batch_tokens=1, cache=tmp_path / "other").ask(requests)
    assert len({reply.text for reply in batched}) == len(requests)
    assert [reply.completion_tokens for reply in batched] == [6] * 8 + [2]


def test_seeds_give_other_samples_and_top_p_narrows_them(client):
    hot = [asking("Hi", temperature=2, seed=seed)[0] for seed in range(2)]
    first, second, narrow, cold = client().ask([*hot, replace(hot[0], top_p=1e-6), *asking("Hi")])
    assert first.text != second.text
    assert narrow.text == cold.text != first.text


def test_greedy_whatever_the_model_asks_for(client, folder, words):
    [request] = asking("Hi")
    tokens = greedy(folder, words, request)
    own = GenerationConfig(
        do_sample=True, temperature=5.0, repetition_penalty=0.01, suppress_tokens=tokens[:1]
    )
    own.save_pretrained(folder)
    [reply] = client().ask([request])
    assert (reply.text, reply.status) == (words.decode(tokens), "cut")


@pytest.mark.parametrize("stop", ["eos", "end of turn"])
def test_it_stops_at_either_token(client, folder, words, stop):
    [request] = asking("Hi", max_tokens=3)
    tokens = greedy(folder, words, request)
    if stop == "eos":
        GenerationConfig(eos_token_id=[0, tokens[2]]).save_pretrained(folder)
    else:
        model, swapped = save_weights(folder, 0), [tokens[2], ChatFormat(words).end_of_turn]
        model.lm_head.weight.data[swapped] = model.lm_head.weight.data[swapped[::-1]]
        model.save_pretrained(folder)
    [reply] = client().ask([request])
    assert (reply.text, reply.status, reply.completion_tokens) == (words.decode(tokens[:2]), "complete", 3)


def test_a_prompt_is_never_truncated(client):
    asker = client()
    long, tight = asker.ask(asking("word " * 64, "word " * 28, max_tokens=100))
    assert long.status == "failed"
    assert f"has {long.prompt_tokens} tokens" in long.error
    assert (tight.status, tight.prompt_tokens + tight.completion_tokens, asker.calls) == ("cut", 64, 1)


def test_thinking_that_the_template_opens_is_marked(client, folder, words):
    opening = "{% if add_generation_prompt %}<think>\n{% endif %}"
    (folder / "chat_template.jinja").write_text(words.chat_template + opening)
    assert client().ask(asking("Hi"))[0].text.startswith("<think>")


def test_the_cache_spares_the_weights_until_they_are_rewritten(client, folder, monkeypatch):
    [before] = client().ask(asking("Hi"))
    with monkeypatch.context() as patch:
        patch.setattr(AutoModelForCausalLM, "from_pretrained", None)
        earlier = client()
        assert earlier.ask(asking("Hi")) == [replace(before, cached=True)]
    save_weights(folder, 1)
    assert client().ask(asking("Hi"))[0].text != before.text
    with pytest.raises(UserError, match="changed while in use"):
        earlier.ask(asking("Why?"))


def test_what_cannot_be_loaded_is_one_error(client, folder):
    with pytest.raises(UserError, match=r"llm\.precision=16-mixed needs a GPU"):
        client(precision="16-mixed")
    (folder / "model.safetensors").write_bytes(b"")
    with pytest.raises(UserError, match=r"llm\.model=.*could not be loaded"):
        client().ask(asking("Hi"))


def test_an_output_that_is_not_finite_is_no_reply(client, folder, tmp_path):
    model = save_weights(folder, 0)
    model.model.norm.weight.data[0] = torch.inf  # as where fp16 overflows
    model.save_pretrained(folder)
    with pytest.raises(UserError, match=r"not finite: set llm\.precision"):
        client().ask(asking("Hi"))
    assert not (tmp_path / "cache").exists()


@pytest.fixture
def served():
    """The address of `transformers serve` with SmolLM2."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", SMOL, "--device", "cpu"]
    command += ["--dtype", "float32", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen(command) as process:
        try:
            for _ in range(3000):
                assert process.poll() is None
                with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()  # on which it ends the process that holds its model


@pytest.mark.slow
def test_a_real_server_agrees_with_the_local_model(client, served, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    requests = asking("What is the capital of France?", "Tell me a story.", max_tokens=10)
    replies = client(model=SMOL, base_url=served).ask(requests)
    assert replies == client(model=SMOL).ask(requests)
    assert "Paris" in replies[0].text
    assert [reply.status for reply in replies] == ["complete", "cut"]
    with pytest.raises(UserError, match=r"llm\.model=unknown"):
        client(model="unknown", base_url=served).ask(requests)


@pytest.mark.parametrize("window", [None, 16])
def test_a_shared_prefix_is_read_once_and_changes_no_reply(small_qwen, tmp_path, monkeypatch, window):
    def counted(module, ids):
        read.append(ids.numel())
        return forward(module, ids)

    sliding = {"use_sliding_window": True, "sliding_window": window, "max_window_layers": 0} if window else {}
    folder = small_qwen(initializer_range=0.5, **sliding)
    starts = ["学而时习之，" * 30, "温故而知新。" * 30]
    requests = asking(*(start + end for start in starts for end in PROMPTS), "Hi", top_logprobs=5)
    read, forward = [], torch.nn.Embedding.forward
    monkeypatch.setattr(torch.nn.Embedding, "forward", counted)
    together = Client(model=str(folder), cache=tmp_path / "a", accelerator="cpu", precision="32-true")
    replies, tokens = together.ask(requests), sum(read)
    alone = Client(model=str(folder), cache=tmp_path / "b", accelerator="cpu", precision="32-true")
    for request, reply in zip(requests, replies, strict=True):
        [single] = alone.ask([request])
        assert (reply.text, reply.logprobs) == (single.text, pytest.approx(single.logprobs, abs=1e-3))
        assert reply.logprobs and reply.text
    assert (tokens < (sum(read) - tokens) / 2) == (window is None)


def test_log_probabilities_are_the_first_tokens(client, folder, words):
    [request] = asking("Why?", top_logprobs=3, temperature=0.5)
    ids = torch.tensor([ChatFormat(words).prompt(request.messages)])
    values, tokens = AutoModelForCausalLM.from_pretrained(folder)(ids).logits[0, -1].log_softmax(-1).topk(3)
    expected = dict(zip(map(words.decode, tokens), values.tolist(), strict=True))
    assert client().ask([request])[0].logprobs == pytest.approx(expected, abs=1e-4)


def test_a_stream_grows_into_the_reply_and_stops_when_it_is_closed(client):
    local, [request] = client(), asking("学而", max_tokens=12)
    *partial, last = local.stream(request)
    assert [last] == local.ask([request]) and len(partial) == last.completion_tokens
    assert all(reply.status == "partial" and last.text.startswith(reply.text) for reply in partial)

    steps = []
    local._backend._model.register_forward_hook(lambda *_: steps.append(time.sleep(0.02)))
    stream = local.stream(replace(request, max_tokens=20))
    next(stream)
    stream.close()
    assert len(steps) < 10
