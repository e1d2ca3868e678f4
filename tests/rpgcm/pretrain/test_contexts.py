import pytest
import torch

from rpgcm.pretrain import contexts
from rpgcm.pretrain.contexts import context_vectors
from rpgcm.pretrain.corpus import prepare_corpus
from rpgcm_cli.config import load_config
from rpgcm_cli.training.plan import corpus_spec


def test_characters_that_stand_in_like_places_start_alike(run, tokenizer):
    vectors = context_vectors(run.corpus, run.lexicon.vocabulary, 32)
    numerals, particles = (
        vectors[tokenizer.convert_tokens_to_ids([*group])] for group in ("三四五七", "也矣焉哉")
    )
    across = (numerals @ particles.T).mean()
    assert min(torch.pdist(group).max() for group in (numerals, particles)) > 0.1
    for group in (numerals, particles):
        assert ((group @ group.T).sum() - 4) / 12 > across + 0.2


@pytest.mark.parametrize("text", ["子", "子曰學而時習之"])
def test_any_corpus_gives_any_width_of_different_unit_vectors(run, small_overrides, tmp_path, text):
    (tmp_path / "a.txt").write_text(text, encoding="utf-8")
    corpus = prepare_corpus(corpus_spec(load_config([*small_overrides, f"data.path={tmp_path}"])))
    vectors = context_vectors(corpus, run.lexicon.vocabulary, 64)
    torch.testing.assert_close(vectors.norm(dim=1), torch.ones(run.lexicon.vocabulary.num_classes))
    assert len(vectors.unique(dim=0)) == len(vectors)


def test_a_large_corpus_is_sampled_from_end_to_end(run, monkeypatch):
    stream = run.corpus.stream("train", "text")
    monkeypatch.setattr(contexts, "_CHUNK", 100)
    monkeypatch.setattr(contexts, "_CHARACTERS", 1000)
    sample = contexts._sample(run.corpus)
    assert len(sample) == pytest.approx(1000, abs=100)
    assert sample[900:1000].tobytes() in stream.read(len(stream) * 8 // 10, len(stream)).tobytes()
