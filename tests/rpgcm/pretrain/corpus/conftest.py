from functools import cache

import pytest

from rpgcm.pretrain.corpus import CODE_POINT, DOCUMENT_START, CorpusSpec, prepare_corpus, segmenters

load_jieba_once = cache(segmenters._jieba)


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RPGCM_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(segmenters, "_jieba", load_jieba_once)
    return tmp_path / "cache"


@pytest.fixture
def prepare():
    defaults = {"segmenter": "jieba", "workers": 1, "heldout": 0}
    return lambda path=None, **settings: prepare_corpus(CorpusSpec(path=path, **defaults | settings))


@pytest.fixture
def stored():
    """The documents of one stream of a corpus."""

    def read(corpus, split="train", category="text"):
        stream = corpus.stream(split, category)
        values = stream.read(0, len(stream)).tolist()
        return "".join(("\n" if v >= DOCUMENT_START else "") + chr(v & CODE_POINT) for v in values).split(
            "\n"
        )[1:]

    return read


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture(scope="session")
def sentences(shared_data):
    """Classical sentences, as the words that a treebank gives them."""
    text = (shared_data / "ud/UD_Classical_Chinese-Kyoto/lzh_kyoto-ud-dev.conllu").read_text(encoding="utf-8")
    blocks = (block.splitlines() for block in text.strip().split("\n\n"))
    return [[line.split("\t")[1] for line in block if line[0].isdigit()] for block in blocks]


@pytest.fixture(scope="session")
def passages(sentences):
    """300 different passages of about 80 characters."""
    return ["".join("".join(words) + "。" for words in sentences[i : i + 15]) for i in range(0, 4500, 15)]
