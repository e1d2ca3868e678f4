"""The third stage of pretraining: the corpus and the tokenizer. `prepare.py` makes them ahead of time."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rpgcm.encoders import quiet_transformers
from rpgcm.hanzi.glyphs import GlyphRenderer, GlyphSources
from rpgcm.hanzi.loans import Loan, load_loans
from rpgcm.model.backbone import Backbone
from rpgcm.model.composed.atlas import draw_atlas, glyph_features
from rpgcm.model.composed.lexicon import CharacterLexicon
from rpgcm.model.lexicon import Lexicon, recipe_version
from rpgcm.model.resnet_weights import resnet_weights
from rpgcm.pretrain.contexts import context_vectors
from rpgcm.pretrain.corpus import (
    Corpus,
    fetch_sources,
    prepare_corpus,
    prepare_share,
)
from rpgcm.pretrain.corpus.punctuating import Punctuator
from rpgcm.tokenization import train_vocabulary
from rpgcm_cli.schemas.pretrain import PrepareConfig, TrainConfig
from rpgcm_cli.training.plan import Plan, corpus_spec
from runkit.files.cache import cached, file_digest, fingerprint

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    """What every rank reads. The folders are in the cache."""

    corpus: Path
    lexicon: Path | None  # a resumed run has its own
    loans: list[Loan]


def prepare_run(plan: Plan) -> Inputs:
    """Ranks that srun started take turns at this before they meet, so that none times out on another."""
    config = plan.config
    loans = load_loans(config.loans.source, config.encoding)
    corpus = plan.corpus or prepare_corpus(corpus_spec(config), load_punctuator)
    lexicon = None if plan.resuming else _prepare_tables(config, corpus)
    return Inputs(corpus.folder, lexicon, loans)


def run_job(config: PrepareConfig) -> None:
    quiet_transformers()
    spec = corpus_spec(config)
    if config.job == "assets":
        fetch_sources(spec)
        GlyphSources.locate(**config.glyphs.model_dump())
        load_loans(config.loans.source, config.encoding)
        if config.model.resnet:
            resnet_weights(config.model.resnet)
        if config.model.backbone:
            backbone = Backbone(config.model.backbone)
            backbone.load(config.model.new_head)
            log.info("%s has %d characters", backbone.name, len(backbone.characters))  # from its tokenizer
        log.info("Everything that %s downloads is cached", config.name)
    elif corpus := prepare_share(spec, config.shard, config.shards, load_punctuator):
        log.info("The corpus is at %s", corpus.folder)
        if config.job == "tokenizer":
            log.info("The tokenizer's tables are at %s", _prepare_tables(config, corpus))


def load_punctuator(folder: Path) -> Punctuator:
    from rpgcm.tasks import punctuation  # which no other preparation needs

    return punctuation.Punctuator(folder)


def _prepare_tables(config: TrainConfig, corpus: Corpus) -> Path:
    """The lexicon's folder. A model that starts from scratch will also find its first rows in the cache."""
    folder = prepare_lexicon(config, corpus)
    if config.model.by_character and not config.model.backbone:
        context_vectors(corpus, CharacterLexicon.load(folder).vocabulary, config.model.hidden_size)
    return folder


def prepare_lexicon(config: TrainConfig, corpus: Corpus) -> Path:
    """The tables behind the tokens, made once for each corpus, tokenizer, backbone and set of fonts."""
    backbone = Backbone(config.model.backbone) if config.model.backbone else None
    counts, settings = corpus.character_counts, config.tokenizer.model_dump()
    if backbone and backbone.is_rpgcm:
        earlier = backbone.composer_folder
        stamp = [file_digest(file) for file in sorted(earlier.glob("[cv]*"))]

        def extend(folder: Path) -> None:
            CharacterLexicon.load(earlier).extend(counts, config.tokenizer.predicted).save(folder)

        return _cached("lexicons", [stamp, counts, config.tokenizer.predicted], extend)

    inherited = backbone.characters if backbone else []
    if not config.model.by_character:
        sources = GlyphSources.locate(**config.glyphs.model_dump())

        def cut_into_pieces(folder: Path) -> None:
            log.info("Learning stroke pieces and drawing their glyphs")
            vocabulary = train_vocabulary(counts, also_predict=inherited, **settings)
            Lexicon.build(vocabulary, GlyphRenderer(sources)).save(folder)

        return _cached("lexicons", [counts, settings, inherited, _font_stamps(config)], cut_into_pieces)

    atlas, features = _prepare_atlas(config)
    settings |= {"inherited": inherited, "use_variants": config.model.variants}
    settings |= {"layer_norm_eps": backbone.config.layer_norm_eps} if backbone else {}

    def select(folder: Path) -> None:
        log.info("Learning stroke pieces, and finding the relatives of rare characters")
        CharacterLexicon.select(Lexicon.load(atlas), np.load(features), counts, **settings).save(folder)

    return _cached("lexicons", [counts, settings, atlas.name, features.parent.name], select)


def _prepare_atlas(config: TrainConfig) -> tuple[Path, Path]:
    """Its folder, and the file of what the ResNet sees in its glyphs."""
    model = config.model

    def draw(folder: Path) -> None:
        log.info("Drawing every character")
        draw_atlas(GlyphRenderer(GlyphSources.locate(**config.glyphs.model_dump()))).save(folder)

    def encode(folder: Path) -> None:
        images = Lexicon.load(atlas).images
        if model.glyph:
            log.info("Passing every glyph through the ResNet")
            features = glyph_features(images, resnet_weights(model.resnet) if model.resnet else None)
        else:
            features = np.zeros((len(images), 0), np.float16)
        np.save(folder / "features.npy", features)

    atlas = _cached("atlases", [_font_stamps(config)], draw)
    resnet = (
        file_digest(Path(model.resnet)) if model.resnet and Path(model.resnet).is_file() else model.resnet
    )
    return atlas, _cached("atlases", [atlas.name, model.glyph and [resnet]], encode) / "features.npy"


def _font_stamps(config: TrainConfig) -> list[tuple[Path, int]]:
    return [(path, path.stat().st_mtime_ns) for path in config.glyphs.model_dump().values() if path]


def _cached(kind: str, key: list[object], build: Callable[[Path], object]) -> Path:
    return cached(f"{kind}/{fingerprint(recipe_version(), *key)}", build)
