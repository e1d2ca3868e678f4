import json
from itertools import accumulate
from types import SimpleNamespace

import huggingface_hub.constants
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import BertTokenizer

from rpgcm.pretrain.corpus import CODE_POINT, WORD_START, CorpusSpec, reading, segmenters
from rpgcm.pretrain.corpus.segmenters import encode, load_segmenter
from runkit.errors import UserError


def words(values):
    return "".join(("|" if v & WORD_START else "") + chr(v & CODE_POINT) for v in values.tolist()).split("|")[
        1:
    ]


def test_jieba_words_keep_their_place_after_spaces(write, prepare):
    corpus = prepare(write("a.txt", "天下\u3000君子 ab 诸侯𠀀百姓"))
    expected = ["天下", " ", "君子", " ", "ab", " ", "诸侯", "𠀀", "百姓"]
    assert words(corpus.stream("train", "text").read(0, 99)) == expected


def test_characters_that_a_segmenter_drops_do_not_shift_later_words():
    assert words(encode(["天下\ufffd君子天下"], lambda _: [["天下", "君子", "天下"]])) == [
        "天下\ufffd",
        "君子",
        "天下",
    ]


@given(st.lists(st.text(st.characters(codec="utf-8") | st.sampled_from("子曰 "), min_size=1), max_size=4))
def test_encoding_keeps_every_character(documents):
    values = encode(documents, lambda pieces: [list(piece) for piece in pieces])
    assert "".join(map(chr, values & CODE_POINT)) == "".join(documents)


def test_the_time_that_segmenting_takes_is_estimated(passages, write, prepare, monkeypatch, caplog):
    clock = SimpleNamespace(now=0)

    def slow(pieces):
        clock.now += 3.6 * sum(map(len, pieces))
        return [[piece] for piece in pieces]

    caplog.set_level("INFO")
    monkeypatch.setattr(segmenters, "_jieba", lambda: slow)
    monkeypatch.setattr(segmenters, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    prepare(write("a.txt", "".join(passages)[:3000]))
    assert "Segmenting 3,000 characters takes about 3.00 core-hours: 180 minutes on 1 process" in caplog.text


def test_ltp_perceptron_finds_the_treebanks_words(sentences, tmp_path, write):
    perceptron = pytest.importorskip("ltp_extension.perceptron")
    trainer = perceptron.CWSTrainer()
    trainer.epoch, trainer.verbose = 5, False
    trainer.load_train_data(str(write("train.txt", "\n".join(map(" ".join, sentences[:2000])))))
    write("ltp/config.json", json.dumps({"nerual": False, "tasks": {"cws": "cws_model.bin"}}))
    trainer.train().save(str(tmp_path / "ltp/cws_model.bin"))
    segment = load_segmenter(CorpusSpec(path=tmp_path, ltp_model=str(tmp_path / "ltp")))

    gold = [word for sentence in sentences[:2000] for word in [*sentence, " "]]
    found = words(encode(["".join(gold)], segment))

    def long_words(sequence):
        return {
            (end, w) for end, w in zip(accumulate(map(len, sequence)), sequence, strict=True) if len(w) > 1
        }

    assert len(long_words(gold) & long_words(found)) > 0.7 * len(long_words(gold) | long_words(found))


@pytest.fixture
def neural_ltp(tmp_path):
    """A real LTP network with weights set so that 之 continues a word and all else starts one."""
    instantiate = pytest.importorskip("ltp_core.models.utils").instantiate
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *"之学习。"]
    sizes = {"hidden_size": 16, "embedding_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    backbone = {"model_type": "electra", "vocab_size": len(vocabulary), "num_hidden_layers": 1, **sizes}
    target, models = "_ltp_target_", "ltp_core.models"
    head = {target: f"{models}.components.token.MLPTokenClassifier", "input_size": 16, "num_labels": 2}
    network = {
        target: f"{models}.ltp_model.LTPModule",
        "backbone": {target: f"{models}.utils.load_transformers", "config": backbone},
        "processor": {"cws": {target: f"{models}.processor.TokenOnly"}},
        "heads": {"cws": head},
    }
    torch.manual_seed(0)
    model = instantiate(network)
    embeddings = model.backbone.embeddings.word_embeddings.weight.data
    embeddings[:, 0] = -1
    embeddings[vocabulary.index("之"), 0] = 1
    weight, _ = (parameter.data.zero_() for parameter in model.task_heads["cws"].parameters())
    weight[1, 0] = 1
    folder = tmp_path / "ltp"
    BertTokenizer(vocab={token: i for i, token in enumerate(vocabulary)}).save_pretrained(folder)
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    config = {"nerual": True, "model": network, "vocabs": {"cws": ["B-W", "I-W"]}}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize("workers", [1, 2])
def test_neural_ltp_segments_past_its_512_tokens(workers, neural_ltp, write, prepare, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_CHARACTERS", 100)
    documents = [["学", "习之"] * 56 + ["。", " ", "𠀀", "学之"], ["习", "学之", "。"] * 400]
    path = write("a.json", json.dumps(["".join(document) for document in documents]))
    corpus = prepare(path, segmenter="ltp", ltp_model=str(neural_ltp), workers=workers, deduplicate="none")
    assert words(corpus.stream("train", "text").read(0, 9999)) == documents[0] + documents[1]


def test_neural_ltp_takes_text_that_its_tokenizer_expands_or_drops(neural_ltp):
    segment = load_segmenter(CorpusSpec(path=neural_ltp, ltp_model=str(neural_ltp)))
    text = "\ue000学" + "한，" * 300 + "e\u0301\ufffd习学之"
    values = encode([text], segment)
    assert np.array_equal(values & CODE_POINT, list(map(ord, text)))
    assert words(values)[-2:] == ["习", "学之"]


def test_ltp_weights_that_do_not_fit_are_refused(neural_ltp):
    torch.save({}, neural_ltp / "pytorch_model.bin")
    with pytest.raises(UserError, match=r"could not be loaded.*lacks backbone"):
        load_segmenter(CorpusSpec(path=neural_ltp, ltp_model=str(neural_ltp)))


def test_an_ltp_config_cannot_run_code(neural_ltp):
    config = json.loads((neural_ltp / "config.json").read_bytes())
    config["model"]["heads"]["ner"] = {"_ltp_target_": "os.makedirs", "name": str(neural_ltp / "ran")}
    (neural_ltp / "config.json").write_text(json.dumps(config))
    with pytest.raises(UserError, match=r"would run os\.makedirs"):
        load_segmenter(CorpusSpec(path=neural_ltp, ltp_model=str(neural_ltp)))
    assert not (neural_ltp / "ran").exists()


def test_a_missing_ltp_model_says_how_to_get_it(write, prepare, tmp_path, monkeypatch):
    pytest.importorskip("ltp")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    with pytest.raises(UserError, match=r"LTP/legacy: .*data\.ltp_model=<folder>"):
        prepare(write("a.txt", "子曰"), segmenter="ltp")
