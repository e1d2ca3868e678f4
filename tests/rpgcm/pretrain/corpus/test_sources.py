import json
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from hydra import compose, initialize_config_dir
from omegaconf import OmegaConf
from pydantic import ValidationError

from rpgcm.pretrain.corpus import CorpusSpec, fetch_sources, find_corpus, prepare_corpus, reading, spool
from runkit.errors import UserError
from runkit.files.git_assets import GitFolder

CONFIGS = Path(__file__).resolve().parents[4] / "conf" / "data"
PAPER_MIX = {
    "classics": 0.0031,
    "history": 0.0937,
    "philosophy": 0.0281,
    "literature": 0.1874,
    "modern": 0.6877,
}


def settings(name, *overrides):
    with initialize_config_dir(str(CONFIGS), version_base=None):
        return OmegaConf.to_container(compose(name, list(overrides)))


@pytest.fixture
def repository(tmp_path, write):
    """A repository, and the commit before its newest."""

    def git(*arguments):
        options = ["-c", "user.name=a", "-c", "user.email=a@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(
            ["git", *options, *arguments], cwd=tmp_path / "origin", text=True
        ).strip()

    write("origin/other/text.txt", "他山之石")
    git("init", "-q")
    git("config", "uploadpack.allowFilter", "true")
    for text in ["学而时习之", "温故而知新"]:
        write("origin/古文/论语/学而/text.txt", text)
        git("add", ".")
        git("commit", "-qm", "Add a text")
    return (tmp_path / "origin").as_uri(), git("rev-parse", "HEAD~")


@pytest.mark.parametrize("name", ["demo", "public"])
def test_shipped_configs_hold_every_key_and_yield_to_a_path(name):
    assert settings(name).keys() == CorpusSpec.model_fields.keys()
    assert CorpusSpec(**settings(name)).path is None
    spec = CorpusSpec(**settings(name, "path=2024"))
    assert ([source.path for source in spec.active_sources.values()], spec.shares) == ([Path("2024")], None)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("~mix.history", "no share for history"),
        ("+mix.news=1", "a share to news"),
        ("sources.modern=null", "a share to modern"),
        ("sources.poetry.asset=poems", "poems is not in data.assets"),
        ("path=''", "the path is empty"),
        ("+worker=2", "Extra inputs"),
    ],
)
def test_contradictions_are_refused(override, message):
    with pytest.raises(ValidationError, match=message):
        CorpusSpec(**settings("public", override))


def test_own_folders_in_the_papers_mix(passages, write, stored):
    folders = {name: write(f"{name}/a.txt", passages[i]).parent for i, name in enumerate(PAPER_MIX)}
    overrides = [f"sources.{name}.path={folder}" for name, folder in folders.items()]
    spec = CorpusSpec(**settings("public", *overrides, "sources.poetry=null", "segmenter=jieba"))
    corpus = prepare_corpus(spec)
    assert spec.shares == pytest.approx(PAPER_MIX)
    assert [stored(corpus, "train", name) for name in corpus.categories] == [[p] for p in passages[:5]]


def test_public_config_reads_a_local_copy_of_the_works(shared_data, tmp_path):
    with tarfile.open(shared_data / "classical-modern/originals.tar.gz") as tar:
        chosen = [m for m in tar if m.name.split("/")[1] in ("论语", "国语", "庄子", "陶庵梦忆")]
        tar.extractall(tmp_path, chosen, filter="data")
    limits = [f"sources.{name}.max_characters=5000" for name in list(PAPER_MIX)[:4]]
    overrides = ["sources.poetry=null", "sources.modern=null", "mix.modern=0", "segmenter=jieba"]
    corpus = prepare_corpus(
        CorpusSpec(**settings("public", f"assets.works.path='{tmp_path}/古文原文'", *limits, *overrides))
    )
    assert corpus.categories == list(PAPER_MIX)[:4]
    for name in corpus.categories:
        assert 5000 <= len(corpus.stream("train", name)) + len(corpus.stream("heldout", name)) < 5000 + 4096


def test_a_category_in_the_mix_cannot_be_all_copies(write, prepare):
    sources = {name: {"category": name, "path": write(f"{name}.txt", "学而时习之")} for name in "ab"}
    assert len(prepare(sources=sources).stream("train", "b")) == 0
    with pytest.raises(UserError, match=r"data\.mix\.b=0"):
        prepare(sources=sources, mix={"a": 1, "b": 1})


def test_a_git_asset_is_pinned_sparse_and_fetched_once(repository, tmp_path, prepare, stored, cache_folder):
    url, commit = repository
    assets = {"works": {"git": url, "commit": commit, "folder": "古文"}}
    sources = {"a": {"category": "text", "asset": "works", "include": "论语/*"}}
    fetch_sources(CorpusSpec(assets=assets, sources=sources, segmenter="jieba"))
    assert [path.name for path in cache_folder.glob("*/*/*")] == ["古文"]
    shutil.rmtree(tmp_path / "origin")
    assert stored(prepare(assets=assets, sources=sources)) == ["学而时习之"]


def test_finding_a_corpus_neither_fetches_nor_builds(repository, cache_folder):
    url, commit = repository
    assets = {"works": {"git": url, "commit": commit, "folder": "古文"}}
    spec = CorpusSpec(assets=assets, sources={"a": {"category": "a", "asset": "works"}}, segmenter="jieba")
    assert find_corpus(spec) is None
    assert not cache_folder.exists()
    assert prepare_corpus(spec).folder == find_corpus(spec).folder


def test_git_failures_are_user_errors(repository):
    url, commit = repository
    with pytest.raises(UserError, match=r"could not be fetched \(fatal: "):
        GitFolder(url, "1" * 40, "古文").fetch()
    with pytest.raises(UserError, match="has no folder 今文"):
        GitFolder(url, commit, "今文").fetch()


@pytest.fixture
def datasets(tmp_path, monkeypatch):
    datasets = pytest.importorskip("datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    return datasets


def test_a_hub_data_set_resumes_at_the_file_that_failed(
    datasets, passages, write, prepare, stored, monkeypatch
):
    monkeypatch.setattr(reading, "BATCH_CHARACTERS", 200)
    monkeypatch.setattr(spool, "COMMIT_BATCHES", 1)
    for part in range(3):
        lines = (json.dumps({"text": text}) for text in passages[10 * part : 10 * part + 10])
        folder = write(f"wiki/train-{part}.jsonl", "\n".join(lines)).parent
    shard, opened = datasets.IterableDataset.shard, []

    def flaky(rows, count, index):
        opened.append(index)
        if len(opened) == 3:
            raise ConnectionError("reset by peer")
        return shard(rows, count, index)

    monkeypatch.setattr(datasets.IterableDataset, "shard", flaky)
    sources = {"a": {"category": "text", "hub": {"name": str(folder)}}}
    with pytest.raises(UserError, match="reset by peer"):
        prepare(sources=sources)
    assert stored(prepare(sources=sources)) == passages[:30]
    assert opened == [0, 1, 2, 1, 2]


def test_a_hub_data_set_is_streamed(datasets, passages, write, prepare, stored):
    folder = write("wiki/train.jsonl", "\n".join(json.dumps({"body": text}) for text in passages)).parent
    source = {"category": "text", "hub": {"name": str(folder)}, "max_characters": len("".join(passages[:7]))}
    assert stored(prepare(sources={"a": source}, text_field="body")) == passages[:7]
    with pytest.raises(UserError, match="wiki, row 1: no field 'text'"):
        prepare(sources={"a": source})
    with pytest.raises(UserError, match="wiki: the data set could not be read"):
        prepare(sources={"a": source | {"hub": {"name": str(folder), "split": "test"}}})
