import json
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings
from transformers import AutoTokenizer, BertConfig, BertForMaskedLM, Qwen2Config, Qwen2ForCausalLM

from rpgcm.hanzi.loans import load_loans
from rpgcm.model.composed.lexicon import load_lexicon
from rpgcm.model.composed.start import fit_loan_likeness
from rpgcm.pretrain.corpus import prepare_corpus
from rpgcm.tokenization import RpgcmTokenizer
from rpgcm_cli.config import load_config
from rpgcm_cli.training.assembly import build_data, build_model, build_module
from rpgcm_cli.training.plan import corpus_spec
from rpgcm_cli.training.preparation import prepare_lexicon
from runkit.files.assets import NpmPackage
from runkit.files.cache import cache_root

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """In parallel, a file's tests stay with their fixtures, and one process has SLURM, and one the app.

    A test that needs a browser is slow.
    """
    for item in items:
        folder = item.path.parent.name
        group = folder if folder in ("slurm", "app") else f"{folder}.{item.path.stem}"
        item.add_marker(pytest.mark.xdist_group(group))
        if "visit" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def shared_data():
    """Public data sets kept beside the checkout. Tests that need them skip where they are absent."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not at ../shared/data")
    return folder


@pytest.fixture(scope="session", autouse=True)
def test_cache(tmp_path_factory):
    """A cache of the tests' own that shares only downloads and glyphs with the user's. W&B stays offline."""
    folder = tmp_path_factory.mktemp("cache")
    for name in ("assets", "atlases"):
        (cache_root() / name).mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(cache_root() / name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RPGCM_CACHE", str(folder))
        patch.setenv("WANDB_MODE", "offline")
        patch.setenv("WANDB_DATA_DIR", str(folder / "wandb"))
        patch.setenv("WANDB_ERROR_REPORTING", "false")
        yield folder


@pytest.fixture(scope="session")
def texts(tmp_path_factory):
    """A folder of .txt files with a Chinese name: the Analects (simplified) and Mencius (traditional)."""
    poetry = NpmPackage(
        "chinese-poetry",
        "2.0.1",
        "25b549e46919c3a0569db6b68ddc96956b04a484ea4518ad2bbd4f137e307e86",
        ("dist/lunyu/lunyu.json", "dist/sishuwujing/mengzi.json"),
    )
    folder = tmp_path_factory.mktemp("texts") / "语料"
    folder.mkdir()
    for member in poetry.members:
        for chapter in json.loads((poetry.fetch() / member).read_bytes()):
            (folder / f"{chapter['chapter']}.txt").write_text(
                "\n".join(chapter["paragraphs"]), encoding="utf-8"
            )
    return folder


@pytest.fixture(scope="session")
def small_overrides(texts):
    """BERT's architecture at a size that trains in moments."""
    return [
        "experiment=rpgcm_tiny",
        f"data.path={texts}",
        "data.heldout=0.1",
        "model.hidden_size=32",
        "model.num_hidden_layers=2",
        "model.num_attention_heads=2",
        "model.intermediate_size=64",
        "model.pre_norm=false",
        "model.position_encoding=learned",
        "model.initializer_range=0.02",
        "masking.rate=0.15",
        "masking.word=0.4",
        "loans.per_row=0.25",
        "batch.length=64",
        "batch.rows=4",
        "optimizer.name=adamw",  # which every strategy runs
        "validation.rows=8",
        "trainer.accelerator=cpu",
        "trainer.precision=32-true",
        "logger=csv",
    ]


@pytest.fixture(scope="session")
def assemble(small_overrides):
    """Overrides -> the objects of a small run, built as train.py builds them."""
    load = cache(load_lexicon)

    def build(*overrides):
        config = load_config([*small_overrides, *overrides])
        corpus = prepare_corpus(corpus_spec(config))
        lexicon = load(prepare_lexicon(config, corpus))
        loans = load_loans(config.loans.source)
        model = build_model(config, corpus, lexicon)
        return SimpleNamespace(
            config=config,
            corpus=corpus,
            lexicon=lexicon,
            model=model,
            data=build_data(config, corpus, lexicon, loans),
            module=build_module(config, model, lexicon),
        )

    return build


@pytest.fixture(scope="session")
def run(assemble):
    """A small run's objects, for tests that do not change them."""
    return assemble()


@pytest.fixture(scope="session")
def tokenizer(run):
    return RpgcmTokenizer.from_vocabulary(run.lexicon.vocabulary)


@pytest.fixture(scope="session")
def assemble_pieces(assemble):
    """The same for a model whose tokens are pieces. An ablation says for itself whether they are pooled."""

    def build(*overrides):
        is_ablation = any(override.startswith("ablation=") for override in overrides)
        return assemble(*overrides) if is_ablation else assemble("model.pool_pieces=true", *overrides)

    return build


@pytest.fixture(scope="session")
def piece_run(assemble_pieces):
    return assemble_pieces()


@pytest.fixture(scope="session")
def piece_tokenizer(piece_run):
    return RpgcmTokenizer.from_vocabulary(piece_run.lexicon.vocabulary)


@pytest.fixture(scope="session")
def paragraphs(texts):
    """Different paragraphs of the Analects and Mencius, each with its book."""
    found = {}
    for file in sorted(texts.iterdir()):
        found |= dict.fromkeys(
            file.read_text(encoding="utf-8").split("\n"), "论语" if "篇" in file.stem else "孟子"
        )
    return [(text, book) for text, book in found.items() if 12 < len(text) < 80]


@pytest.fixture(scope="session")
def small_bert(tmp_path_factory):
    """The folder of an untrained BERT with no dropout, and the tokenizer of bert-base-chinese."""
    folder = tmp_path_factory.mktemp("bert")
    words = AutoTokenizer.from_pretrained("google-bert/bert-base-chinese")
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    torch.manual_seed(0)
    config = BertConfig(vocab_size=len(words), hidden_dropout_prob=0, attention_probs_dropout_prob=0, **sizes)
    BertForMaskedLM(config).save_pretrained(folder)
    words.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def small_rpgcm(run, tokenizer, tmp_path_factory):
    """The folder of an untrained RPGCM, as pretraining exports it."""
    folder = tmp_path_factory.mktemp("rpgcm")
    fit_loan_likeness(run.model, load_loans("textbook"))
    run.model.fold().save_pretrained(folder)
    run.model.save_composer(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def small_piece_rpgcm(piece_run, piece_tokenizer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pieces")
    piece_run.model.save_pretrained(folder)
    piece_tokenizer.save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tuning(small_bert):
    """Overrides -> the config of a fine-tuning, or of an evaluation, that takes moments."""
    small = [f"model.name={small_bert}", "trainer.max_steps=2", "batch.size=4", "optimizer.lr=1e-3"]
    small += ["trainer.accelerator=cpu", "trainer.precision=32-true", "logger=csv"]

    def config(*overrides, script="train"):
        return load_config(["experiment=finetune", *small, *overrides], script)

    return config


@pytest.fixture(scope="session")
def small_qwen(tmp_path_factory):
    """Settings -> the folder of an untrained Qwen2 in several files, with a base model's end token."""
    words = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2}
    sizes |= {"intermediate_size": 32, "vocab_size": len(words), "initializer_range": 0.2, "eos_token_id": 0}

    @cache
    def build(**settings):
        folder = tmp_path_factory.mktemp("qwen")
        torch.manual_seed(0)
        Qwen2ForCausalLM(Qwen2Config(**sizes | settings)).save_pretrained(folder, max_shard_size="3MB")
        words.save_pretrained(folder)
        return folder

    return build


@pytest.fixture(scope="session")
def chatting(small_qwen):
    """Overrides -> the config of an HR-tuning run that takes moments."""
    small = [
        "experiment=hrtune_tiny",
        f"model.name={small_qwen()}",
        "data.sets=[interpretation]",
        "data.heldout=0.1",
    ]
    small += ["optimizer.lr=1e-2", "trainer.max_steps=4", "trainer.log_every=1", "trainer.validate_every=2"]
    small += [
        "trainer.checkpoint_every=2",
        "trainer.accelerator=cpu",
        "trainer.precision=32-true",
        "logger=csv",
    ]
    return lambda *overrides: [*small, *overrides]
