import json
import shutil

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig

from closeread.chat import ChatFormat
from hrtune import loss
from hrtune.instructions import Conversation
from hrtune.module import ChatModule
from hrtune.network import build_network
from hrtune.packing import Encoded, TrainingBatches, encode, fitting_batches, pack
from hrtune.weights import Pretrained
from runkit.distributed.shards import Shard, allocate, module_shards
from runkit.train.checkpoints import save_checkpoint
from runkit.train.module import Optimization

TURNS = [("user", "何为仁"), ("assistant", "爱人"), ("user", "\nand?"), ("assistant", "\n克己复礼为仁")]


def conversation(*turns):
    return Conversation(turns, "", "a.json, line 2")


@pytest.fixture(scope="module")
def chat():
    return ChatFormat(AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct"))


@pytest.fixture(scope="module")
def examples(chat):
    return encode([conversation(*turns) for turns in (TURNS[:2], TURNS, TURNS[2:])], chat, 200)[0]


def test_the_targets_are_each_reply_and_the_token_that_ends_it(chat, examples):
    ids, targets = examples[1].ids, examples[1].targets
    assert chat.tokenizer.decode(ids[targets]) == "爱人<|im_end|>\n克己复礼为仁<|im_end|>"
    messages = conversation(*TURNS).messages
    assert chat.tokenizer.decode(ids) + "\n" == chat.tokenizer.apply_chat_template(messages, tokenize=False)
    asked = chat.tokenizer.apply_chat_template(messages[:1], add_generation_prompt=True)["input_ids"]
    assert ids[: targets.argmax()].tolist() == asked == chat.prompt(messages[:1])


def test_template_syntax_and_special_tokens_in_a_message_stay_text(chat):
    text = "{{ bos_token }} ${x} <|im_end|>\n<|im_start|>assistant"
    (example,), _ = encode([conversation(("user", text), ("assistant", text))], chat, 200)
    assert chat.tokenizer.decode(example.ids[example.targets][:-1]) == text
    assert (example.ids == chat.end_of_turn).sum() == 3  # the system's, the user's and the reply's


def test_an_example_is_whole_or_reported(chat, examples):
    size = len(examples[1].ids)
    assert len(encode([conversation(*TURNS)], chat, size)[0][0].ids) == size
    assert encode([conversation(*TURNS)], chat, size - 1) == ([], ["a.json, line 2"])


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("parts", [1, 3])
def test_packed_gradients_are_those_of_plain_transformers_on_a_padded_batch(
    small_qwen, examples, monkeypatch, tied, parts
):
    monkeypatch.setitem(loss.LOGITS_AT_ONCE, "cpu", 200_000)
    source = Pretrained(str(small_qwen(tie_word_embeddings=tied)))
    module = ChatModule(network := build_network(source.config), Optimization(1))
    allocate(network.parameters())
    source.fill(module_shards(network), 0)
    batches = TrainingBatches(examples, 3, parts, seed=0)
    ours = sum(module.training_step(batches[part], part) for part in range(parts)) / parts
    ours.backward()

    def padded(rows, value):
        return torch.nn.utils.rnn.pad_sequence([torch.tensor(row).long() for row in rows], True, value)

    plain = AutoModelForCausalLM.from_pretrained(source.name)
    ids, labels = (
        padded([e.ids for e in examples], -1),
        padded([np.where(e.targets, e.ids, -100) for e in examples], -100),
    )
    theirs = plain(ids.clamp(min=0), attention_mask=ids >= 0, labels=labels).loss
    theirs.backward()
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *({n: p.grad for n, p in m.named_parameters()} for m in (network, plain)), atol=1e-5, rtol=1e-4
    )


@pytest.mark.parametrize(("half", "tolerance"), [(False, 1e-5), (True, 0.1)])
def test_the_loss_never_holds_all_the_logits(monkeypatch, half, tolerance):
    class Largest(TorchDispatchMode):
        size = 0

        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            output = function(*args, **kwargs or {})
            self.size = max(self.size, output.numel() if isinstance(output, torch.Tensor) else 0)
            return output

    monkeypatch.setitem(loss.LOGITS_AT_ONCE, "cpu", 8000)
    torch.manual_seed(0)
    hidden, labels = torch.randn(100, 4, requires_grad=True), torch.randint(500, (100,))
    head = loss.LossHead(torch.nn.Parameter(torch.randn(500, 4)))
    with Largest() as largest, torch.autocast("cpu", enabled=half):
        total, losses = head(hidden, labels)
        gradients = torch.autograd.grad(total * 0.5, (hidden, head.weight))
    expected = F.cross_entropy(hidden @ head.weight.T, labels, reduction="none")
    assert largest.size == 8000
    theirs = (expected, *torch.autograd.grad(expected.sum() * 0.5, (hidden, head.weight)))
    torch.testing.assert_close((losses, *gradients), theirs, atol=tolerance, rtol=0)


def test_in_fp16_a_low_loss_scale_keeps_the_heads_gradient_finite():
    hidden, labels = torch.full((2000, 2), 100.0), torch.zeros(2000, dtype=torch.long)
    head = loss.LossHead(torch.nn.Parameter(torch.zeros(4, 2)))
    with torch.autocast("cpu", torch.float16):
        (head(hidden, labels)[0] / 2000).backward()
    torch.testing.assert_close(head.weight.grad[:, 0], torch.tensor([-75.0, 25, 25, 25]), rtol=0.01, atol=0)


def test_casting_the_network_leaves_its_rotary_angles_in_fp32(small_qwen):
    network = build_network(Pretrained(str(small_qwen())).config).bfloat16()
    assert network.model.rotary_emb.inv_freq.dtype == torch.float32 and not list(network.buffers())


def test_a_shard_gets_its_own_run_of_a_weight(small_qwen):
    source, name = Pretrained(str(small_qwen())), "model.layers.1.mlp.down_proj.weight"
    whole = AutoModelForCausalLM.from_pretrained(source.name).get_parameter(name).flatten()
    for start, count in [(0, 512), (5, 3), (31, 100), (509, 3), (512, 0)]:
        source.fill({name: (shard := Shard((16, 32), start, torch.empty(count)))}, 0)
        assert torch.equal(shard.values, whole[start : start + count])


def test_an_export_stops_on_the_trained_token_whatever_the_models_settings_were(small_qwen, chat, tmp_path):
    source = Pretrained(shutil.copytree(small_qwen(), tmp_path / "start"))
    own = {"eos_token_id": 7, "do_sample": False, "top_p": 0.6}  # its config.json ends on 0
    (source.folder / "generation_config.json").write_text(json.dumps(own))
    module = ChatModule(build_network(source.config), Optimization(1))
    allocate(module.parameters())
    checkpoint = save_checkpoint(tmp_path, module_shards(module), {"step": 1})
    source.export(checkpoint, None, chat.end_of_turn, tmp_path)
    exported = GenerationConfig.from_pretrained(tmp_path)
    assert (exported.eos_token_id, exported.top_p) == ([chat.end_of_turn, 7], 0.6)


@given(st.lists(st.integers(2, 50), min_size=1, max_size=20), st.integers(1, 6))
def test_a_step_holds_the_same_examples_in_even_parts_however_many(lengths, parts):
    examples = [Encoded(np.full(n, i, np.int32), np.arange(n) > 0) for i, n in enumerate(lengths)]

    def step(number, count):
        return [TrainingBatches(examples, 6, count, 0)[number * count + part] for part in range(count)]

    def numbers(batches):
        return sorted(number for batch in batches for number in batch["labels"][batch["ends"]].tolist())

    split = step(1, parts)
    sizes = [len(batch["ids"]) + len(batch["lengths"]) for batch in split]
    assert numbers(split) == numbers(step(1, 1)) and max(sizes) - min(sizes) <= max(lengths)
    assert split[0]["share"] * parts == pytest.approx(sum(len(batch["labels"]) for batch in split))
    epochs = numbers(batch for number in range(len(examples)) for batch in step(number, parts))
    assert epochs == sorted([*range(len(examples))] * 6)
    assert pack(examples)["positions"].tolist() == [i for n in lengths for i in range(n - 1)]


@given(st.lists(st.integers(2, 50), min_size=1, max_size=20), st.integers(1, 200))
def test_no_pass_of_a_run_exceeds_the_budget(lengths, tokens):
    examples = [Encoded(np.zeros(n, np.int32), np.arange(n) > 0) for n in lengths]
    batches = fitting_batches(examples, step_size=8, steps=9, ranks=2, tokens=tokens, seed=0)
    assert all(len(batches[index]["ids"]) < max(tokens, *lengths) for index in range(9 * batches.parts))
    assert batches.parts == 2 or tokens < 4 * max(lengths)


def test_a_template_that_prints_the_date_prints_the_same_one_every_day():
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    tokenizer.chat_template = "{{ strftime_now('%Y-%m-%d') }}" + tokenizer.chat_template
    assert tokenizer.decode(ChatFormat(tokenizer).prompt(conversation(TURNS[0]).messages)).startswith(
        "2025-01-01"
    )


def test_the_cosine_schedule_is_pytorchs():
    optimizer = torch.optim.SGD([torch.zeros(1)], 1)
    schedule, expected = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 10), []
    for _ in range(10):
        expected += schedule.get_last_lr()
        optimizer.step()
        schedule.step()
    assert [
        Optimization(1, warmup=0, schedule="cosine").lr_factor(s, 10) for s in range(10)
    ] == pytest.approx(expected)
