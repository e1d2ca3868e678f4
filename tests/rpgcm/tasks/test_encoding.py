import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModel, AutoTokenizer, RobertaConfig, RobertaModel

from rpgcm.encoders import Encoder
from rpgcm.rows import RowMaker
from rpgcm.tasks.encoding import encode
from rpgcm.tasks.network import Card, TaskNetwork
from rpgcm.tasks.task import Example
from rpgcm.tasks.windows import cut_windows
from runkit.errors import UserError
from runkit.train.classifying import predict

CPU = torch.device("cpu")


@pytest.fixture(scope="module", params=["small_bert", "small_rpgcm", "small_piece_rpgcm"])
def encoder(request):
    return Encoder(request.getfixturevalue(request.param))


def examples_for(head, paragraphs):
    """Some that need several windows of 48 tokens, and their labels."""
    texts = [text for text, _ in paragraphs[:: len(paragraphs) // 6][:6]]
    if head == "classes":
        return [Example(text, "xyz"[i % 3], text) for i, text in enumerate(texts)], ["x", "y", "z"]
    if head == "choices":
        options = ("仁", "義禮", "智", "信")
        return [Example(t, "AB"[i % 2], t, "何也", options[: 2 + i % 3]) for i, t in enumerate(texts)], []
    width = 1 if head == "marks" else 2
    spans = [tuple((i, i + width, "xy"[i % 2]) for i in range(1, len(text) - 2, 7)) for text in texts]
    return [Example(text, gold, text) for text, gold in zip(texts, spans, strict=True)], ["x", "y"]


@given(st.lists(st.integers(1, 8), max_size=200), st.integers(8, 64))
def test_windows_fit_and_their_cores_tile_the_text(sizes, room):
    edges = np.cumsum([0, *sizes], dtype=np.int32)
    windows = cut_windows(edges, room)
    assert [unit for w in windows for unit in range(w.core_start, w.core_stop)] == list(range(len(sizes)))
    assert all(edges[w.stop] - edges[w.start] <= room and list(w) == sorted(w) for w in windows)


def test_windows_are_few_and_even_with_context_on_both_sides():
    first, second = cut_windows(np.arange(521, dtype=np.int32), 510)
    assert first.stop - first.core_stop == second.core_start - second.start == 63
    assert first.stop == pytest.approx(second.stop - second.start, abs=2)


def test_rows_are_what_the_tokenizer_itself_would_make(encoder):
    maker, pairs = RowMaker(encoder), [("學而時習之", "不亦說乎 ok"), ("龘", "有朋自遠方來")]
    tokens = maker.tokenize(text for pair in pairs for text in pair)
    for count in (1, 2):
        ours = maker.pad([tuple(tokens[text].ids for text in pair[:count]) for pair in pairs])["inputs"]
        theirs = encoder.tokenizer(*list(map(list, zip(*pairs, strict=True)))[:count], padding=True)
        assert {name: tensor.tolist() for name, tensor in ours.items()} == dict(theirs)


def test_a_special_tokens_name_in_a_text_stays_text(encoder):
    ids = RowMaker(encoder).tokenize(["學[SEP][MASK]"])["學[SEP][MASK]"].ids
    assert not {encoder.tokenizer.sep_token_id, encoder.tokenizer.mask_token_id} & set(ids.tolist())


def test_each_character_is_tagged_once_at_its_first_piece(encoder):
    text = "孔子 曰\u200b：“abc 2024 龘𠀀學而時習之，不亦說乎？”" * 4
    gold = ((0, 2, "x"), (7, 10, "y"), (16, 18, "x"), (len(text) - 30, len(text), "y"))
    items = encode([Example(text, gold, "")], "spans", ["x", "y"], maker := RowMaker(encoder), 24)
    batch = items.batch(list(range(len(items))))
    pieces = maker.by_character(text)
    assert (
        items.windowed == 1 and batch["inputs"]["input_ids"].shape[1] <= 24 and len(pieces.ids) >= len(text)
    )
    assert (
        batch["inputs"]["input_ids"].flatten()[batch["firsts"]].tolist()
        == pieces.ids[pieces.edges[:-1]].tolist()
    )
    perfect = torch.eye(5)[batch["targets"]].split(list(batch["sizes"].values()))
    assert items.predictions(dict(enumerate(part.numpy() for part in perfect)))[0].predicted == gold


@pytest.mark.slow
@pytest.mark.parametrize("head", ["classes", "choices", "spans", "marks"])
def test_each_head_overfits_a_batch_and_answers_alike_in_any_batch(encoder, paragraphs, head):
    examples, labels = examples_for(head, paragraphs)
    torch.manual_seed(0)
    network = TaskNetwork(encoder, Card("task", head, labels, 48)).eval()
    items = encode(examples, head, labels, RowMaker(encoder), 48)
    batch = items.batch(list(range(len(items))))
    assert items.windowed
    with torch.no_grad():  # which also leaves RPGCM's tables cached
        together = network(batch).split(list(batch["sizes"].values()))
        for number, logits in enumerate(together):
            alone = network(items.batch([number]))
            torch.testing.assert_close(logits[:, : alone.shape[1]], alone, atol=1e-5, rtol=0)
            assert logits[:, alone.shape[1] :].isneginf().all()

    trained = [
        weight
        for name, weight in network.named_parameters()
        if weight.requires_grad_(".glyph." not in name).requires_grad
    ]
    optimizer = torch.optim.Adam(trained, 2e-3)  # at 5e-3, whether it settles depends on the CPU
    for _ in range(400):
        loss = torch.nn.functional.cross_entropy(logits := network(batch), batch["targets"])
        if loss < 0.1 and (logits.argmax(-1) == batch["targets"]).all():
            break
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert loss < 0.1 and all(weight.grad is not None for weight in trained)
    assert [row.predicted for row in predict(network, items, 256, CPU, "32-true")] == [
        e.gold for e in examples
    ]


def test_the_end_of_a_long_text_counts(encoder):
    examples = [Example("學而時習之" * 40 + end, "x", "") for end in "仁義"]
    network = TaskNetwork(encoder, Card("task", "classes", ["x", "y"], 32)).eval()
    logits = network(encode(examples, "classes", ["x", "y"], RowMaker(encoder), 32).batch([0, 1]))
    assert not torch.equal(*logits)


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (Example("學" * 5000, "A", "", options=("一", "二"), place="a.csv, line 7"), "the limit is 64"),
        (
            Example("學" * 20, "A", "", "問" * 30, ("一", "二"), place="a.csv, line 7"),
            "batch.length=32: raise",
        ),
    ],
)
def test_what_cannot_be_windowed_is_refused_and_not_cut(encoder, example, message):
    with pytest.raises(UserError, match=f"a.csv, line 7: .*{message}"):
        encode([example], "choices", [], RowMaker(encoder), 32)


def test_a_roberta_with_berts_tokenizer_reads_pairs_up_to_its_limit(small_bert, tmp_path):
    """As GuwenBERT is: one token type, and positions that start after the padding's id."""
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    RobertaModel(
        RobertaConfig(vocab_size=21128, type_vocab_size=1, max_position_embeddings=34, **sizes)
    ).save_pretrained(tmp_path)
    with pytest.raises(UserError, match=r"tokenizer|could not be loaded"):
        RowMaker(Encoder(tmp_path))
    AutoTokenizer.from_pretrained(small_bert).save_pretrained(tmp_path)
    encoder = Encoder(tmp_path)
    items = encode(
        [Example("學" * 28, "A", "", options=("一", "二"))],
        "choices",
        [],
        RowMaker(encoder),
        encoder.row_length(None),
    )
    assert items.widths.tolist() == [32]
    assert TaskNetwork(encoder, Card("task", "choices", [], 32))(items.batch([0])).isfinite().all()
    with pytest.raises(UserError, match="reads 32 tokens"):
        encoder.row_length(33)


def test_sentencepiece_tags_a_character_at_the_character():
    maker = RowMaker(Encoder("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"))
    pieces = maker.tokenizer.convert_ids_to_tokens(maker.by_character("子曰学而时习之").ids.tolist())
    assert [piece.lstrip("▁") for piece in pieces] == list("子曰学而时习之")


def test_an_encoder_whose_weights_do_not_fit_is_not_started_afresh(small_bert):
    with pytest.raises(UserError, match=r"has no weights that fit encoder\.layer\.2"):
        Encoder(small_bert).load(AutoModel, num_hidden_layers=3)
    with pytest.raises(UserError, match="has no weights that fit"):
        Encoder(small_bert).load(AutoModel, intermediate_size=16)


def test_the_characters_that_a_vocabulary_lacks_are_counted(small_bert):
    examples = [Example("子曰𠀀乎", "x", "")]
    assert encode(examples, "classes", ["x"], RowMaker(Encoder(small_bert)), 48).unknown_share == 0.25
