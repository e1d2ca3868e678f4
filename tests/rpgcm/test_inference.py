import copy
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from transformers import AutoModel, PreTrainedModel

from closeread.llm import Client, Request
from rpgcm.encoders import Encoder
from rpgcm.inference import (
    Candidate,
    character_attention,
    load_export,
    mask_table,
    piece_attention,
    rank_characters,
)
from runkit.errors import UserError

TEXT = "情[MASK] 😀"


@pytest.fixture
def model(piece_run):
    """With attention that is far from even."""
    model = copy.deepcopy(piece_run.model).eval()
    model.config.pool_pieces = False
    torch.manual_seed(0)
    for layer in model.rpgcm.layers:
        torch.nn.init.normal_(layer.qkv.weight, std=0.3)
    return model


@pytest.mark.parametrize("rotary", [False, True])
def test_the_weights_give_what_the_fused_kernel_gave(model, piece_tokenizer, rotary):
    if rotary:
        model.rpgcm.positions = None
    layer, seen = model.rpgcm.layers[1], {}
    with (
        layer.qkv.register_forward_hook(lambda _, __, output: seen.update(qkv=output)),
        layer.attention_output.register_forward_pre_hook(lambda _, inputs: seen.update(context=inputs[0])),
    ):
        weights = piece_attention(model, piece_tokenizer(TEXT, return_tensors="pt"))[1]
    values = seen["qkv"].unflatten(-1, (3, layer.heads, -1))[:, 2].transpose(0, 1)
    torch.testing.assert_close((weights @ values).transpose(0, 1).flatten(1), seen["context"])
    assert not layer._forward_pre_hooks


def test_a_characters_attention_is_pooled_from_its_pieces(model, piece_tokenizer):
    labels, weights = character_attention(model, piece_tokenizer, TEXT)
    pieces = piece_attention(model, batch := piece_tokenizer(TEXT, return_tensors="pt"))
    assert labels == ["[CLS]", "情", "[MASK]", " ", "😀", "[SEP]"]
    first, last = (slice(*batch.word_to_tokens(word)) for word in (0, 3))
    assert first.stop - first.start > 1
    torch.testing.assert_close(weights[..., 1, 4], pieces[..., first, last].sum(-1).mean(-1))
    torch.testing.assert_close(weights.sum(-1), torch.ones(weights.shape[:-1]))


def test_a_pooled_models_attention_is_between_characters(model, piece_tokenizer):
    model.config.pool_pieces = True
    labels, weights = character_attention(model, piece_tokenizer, TEXT)
    assert weights.shape[2:] == (len(labels), len(labels)) == (6, 6)
    torch.testing.assert_close(weights.sum(-1), torch.ones(weights.shape[:-1]))


def test_a_text_is_measured_in_the_models_own_unit(model, piece_tokenizer):
    model.config.max_position_embeddings = 6
    assert len(rank_characters(model, piece_tokenizer, TEXT)) == 1
    model.config.position_unit = "piece"
    with pytest.raises(UserError, match="pieces and the model reads 4"):
        rank_characters(model, piece_tokenizer, TEXT)


def test_threads_load_models_one_at_a_time(small_rpgcm, small_bert, small_qwen, tmp_path, monkeypatch):
    def watched(cls, *arguments, **settings):
        crowds.append(len(inside))
        inside.append(cls)
        time.sleep(0.2)
        try:
            return load(cls, *arguments, **settings)
        finally:
            inside.pop()

    encoder, client = Encoder(small_bert), Client(model=str(small_qwen()), cache=tmp_path)
    inside, crowds, load = [], [], PreTrainedModel.from_pretrained.__func__
    monkeypatch.setattr(PreTrainedModel, "from_pretrained", classmethod(watched))
    with ThreadPoolExecutor(3) as pool:
        jobs = [pool.submit(load_export, small_rpgcm), pool.submit(encoder.load, AutoModel)]
        jobs.append(pool.submit(client.ask, [Request([{"role": "user", "content": "问"}], 1)]))
    assert all(job.result() for job in jobs) and crowds == [0, 0, 0]


def test_a_blank_candidate_is_shown_on_its_line(monkeypatch):
    ranked = [[Candidate("之", 0.5), Candidate("\n", 0.25), Candidate(" ", 0.125)]]
    monkeypatch.setattr("rpgcm.inference.rank_characters", lambda *_: ranked)
    assert mask_table(None, None, [TEXT]).rows == [(TEXT, 1, "之 50.0%  '\\n' 25.0%  ' ' 12.5%")]
