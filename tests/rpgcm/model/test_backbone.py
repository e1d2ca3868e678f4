import pytest
import torch

from rpgcm.model.backbone import Backbone
from rpgcm.model.piece_start import start_pieces_from_bert
from rpgcm.tokenization import RpgcmTokenizer
from rpgcm.tokenization.vocabulary import code_points
from runkit.errors import UserError

BERT = "google-bert/bert-base-chinese"
BASE = [
    f"model.backbone={BERT}",
    "tokenizer=compact",
    "model.pool_pieces=true",
    "model.hidden_size=768",
    "model.num_hidden_layers=12",
    "model.num_attention_heads=12",
    "model.intermediate_size=3072",
]


@pytest.fixture(scope="module")
def bert():
    return Backbone(BERT).load().eval()


@pytest.mark.slow
@pytest.mark.parametrize("fusion", ["dynamic", "concat"])
def test_base_of_pieces_starts_near_its_backbone(assemble, bert, fusion):
    run = assemble(*BASE, f"model.fusion={fusion}")
    ours, theirs = RpgcmTokenizer.from_vocabulary(run.lexicon.vocabulary), Backbone(BERT).tokenizer
    pair = ("三人行，必有我[MASK]焉。", "不知其可也。")
    with torch.no_grad():
        found = run.model.eval()(**ours(*pair, return_tensors="pt"), output_hidden_states=True)
        expected = bert(**theirs(*pair, return_tensors="pt"), output_hidden_states=True)
    assert torch.cosine_similarity(found.hidden_states[-1], expected.hidden_states[-1], dim=-1).min() > 0.99
    assert ours.decode(found.logits[0, 8].argmax()) == theirs.decode(expected.logits[0, 8].argmax())

    table, original = run.model.rpgcm.positions.weight, bert.bert.embeddings.position_embeddings.weight
    assert table.shape == (2048, 768) and torch.equal(table[:512], original)
    assert run.module.training and all(module.training for module in assemble().module.modules())


@pytest.mark.slow
def test_the_papers_start_has_random_pieces_and_stretched_positions(assemble, bert):
    model = assemble(*BASE, "model.piece_start=random", "model.position_start=interpolate").model.rpgcm
    embeddings = bert.bert.embeddings
    torch.testing.assert_close(
        model.positions.weight[[0, -1]], embeddings.position_embeddings.weight[[0, -1]]
    )
    mask_rows = model.embeddings.pieces.weight[4], embeddings.word_embeddings.weight[103]
    assert torch.cosine_similarity(*mask_rows, dim=0).abs() < 0.2
    assert torch.equal(model.layers[3].up.weight, bert.bert.encoder.layer[3].intermediate.dense.weight)


@pytest.mark.slow
def test_pooled_pieces_are_fitted_to_their_characters_rows(assemble, small_bert):
    backbone = Backbone(str(small_bert))
    bert, ids = backbone.load(), backbone.tokenizer.vocab
    rows, errors = bert.get_input_embeddings().weight, []
    for pooled in ("true", "false"):
        run = assemble(f"model.pool_pieces={pooled}")
        vocabulary, counts = run.lexicon.vocabulary, run.corpus.character_counts
        start_pieces_from_bert(run.model, vocabulary, backbone.bert_weights(), counts=counts)
        pieces = run.model.rpgcm.embeddings.pieces.weight
        means = {
            c: pieces[vocabulary.piece_ids[vocabulary.encode(code_points(c))[0]]].mean(0) for c in counts
        }
        errors.append(
            sum(n * (means[c] - rows[ids[c]]).square().sum() for c, n in counts.items() if c in ids)
        )
    assert errors[0] < 0.5 * errors[1]


def test_a_backbone_that_is_missing_or_of_another_shape_is_named(run, tmp_path):
    with pytest.raises(UserError, match=r"needs model\.hidden_size=768"):
        Backbone(BERT).check_fits(run.model.config)
    with pytest.raises(UserError, match=f"model.backbone={tmp_path}: could not be loaded"):
        Backbone(str(tmp_path))
