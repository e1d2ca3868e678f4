import pytest
import torch
from torchvision.models import resnet18

from rpgcm.model.embeddings import distinct_pieces
from rpgcm.model.glyph import GlyphEncoder
from rpgcm.model.resnet_weights import resnet_weights


@pytest.fixture
def glyph(piece_run):
    encoder = GlyphEncoder(100)
    encoder.images.copy_(torch.from_numpy(piece_run.lexicon.images[:100]))
    encoder.load_resnet18(resnet_weights("timm/resnet18.a1_in1k"))
    return encoder


@pytest.fixture
def encoded(glyph, monkeypatch):
    """The ids of each pass through the ResNet."""
    calls, encode = [], glyph.encode
    monkeypatch.setattr(glyph, "encode", lambda ids: calls.append(set(ids.tolist()) - {0}) or encode(ids))
    return calls


def test_the_trimmed_resnet_computes_what_torchvision_does(glyph):
    reference = resnet18().eval()
    reference.load_state_dict(resnet_weights("timm/resnet18.a1_in1k"))
    reference.fc = torch.nn.Identity()
    ids = torch.arange(100)
    torch.testing.assert_close(glyph.train()(ids), reference(glyph.pixels(ids)), atol=1e-4, rtol=1e-4)


def test_a_glyph_does_not_depend_on_its_batch(glyph):
    glyph.train()
    torch.testing.assert_close(glyph(torch.tensor([7]))[0], glyph(torch.arange(90))[7], atol=1e-4, rtol=1e-4)


def test_a_batch_has_each_distinct_input_glyph_and_reading_once():
    inputs = torch.tensor([[5, 1, 2], [6, 1, 3], [7, 4, 3]] * 300)
    distinct, places = distinct_pieces(inputs)
    assert len(distinct.pieces) == 32  # with rows of padding
    assert (distinct.glyphs.tolist(), distinct.readings.tolist()) == ([0, 1, 4], [0, 2, 3])
    glyphs, readings = distinct.glyphs[distinct.glyph_places], distinct.readings[distinct.reading_places]
    assert torch.stack([distinct.pieces, glyphs, readings], dim=1)[places].equal(inputs)


@pytest.mark.parametrize("mode", ["frozen", "inference"])
def test_without_gradients_each_glyph_is_encoded_once_for_good(glyph, encoded, mode):
    glyph.requires_grad_(mode != "frozen")
    with torch.inference_mode(mode == "inference"):
        glyph(torch.tensor([5, 6]))
        glyph(torch.tensor([6, 70, 5]))
        glyph(torch.tensor([70]))
    assert encoded == [set(range(1, 32)), {*range(32, 63), 70}]


@pytest.mark.parametrize("fused", [False, True])
def test_the_table_follows_the_weights(glyph, fused):
    ids = torch.tensor([5, 6])
    optimizer = torch.optim.AdamW(glyph.parameters(), lr=0.01, fused=fused)
    with torch.no_grad():
        before = glyph(ids)
    glyph(ids).sum().backward()
    optimizer.step()
    with torch.no_grad():
        assert not torch.allclose(glyph(ids), before)
        torch.testing.assert_close(glyph(ids), glyph.encode(ids), atol=1e-2, rtol=1e-2)
        glyph.load_resnet18(resnet_weights("timm/resnet18.a1_in1k"))
        torch.testing.assert_close(glyph(ids), before)


def test_every_token_has_eighteen_slots_in_step_with_it(piece_run, piece_tokenizer):
    lexicon = piece_run.lexicon
    ids = piece_tokenizer("a1，情樂", add_special_tokens=False)["input_ids"]
    slots = [[lexicon.pinyin_symbols[s] for s in row] for row in lexicon.slots[lexicon.reading_ids[ids]]]
    assert slots[:3] == [["-"] * 18] * 3
    assert slots[3] == slots[4] and slots[3][:3] == ["q_", "_ing", "2"] and slots[3][-1] == "-"
    assert slots[5][:6] == ["l_", "_e", "4", "y_", "_ue", "4"]
