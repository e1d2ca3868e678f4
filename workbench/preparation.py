"""What a run needs before its first step. `prepare.py` makes it ahead of time, and `train.py` on demand."""

import logging
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor
from torchvision.models import resnet18

from rpgcm.encoders import quiet_transformers
from rpgcm.hanzi.glyphs import GlyphRenderer, GlyphSources
from rpgcm.hanzi.loans import load_loans
from rpgcm.model.backbone import Backbone
from rpgcm.model.lexicon import Lexicon, recipe_version
from rpgcm.pretrain.corpus import Corpus, CorpusSpec, fetch_sources, prepare_share
from rpgcm.pretrain.corpus.punctuating import Punctuator
from rpgcm.tokenization import train_vocabulary
from runkit.cache import build_once, cache_root, fingerprint
from runkit.errors import UserError, first_line, writing
from workbench.schemas.common import validate
from workbench.schemas.pretrain import PrepareConfig, TrainConfig

log = logging.getLogger(__name__)


def run_job(config: PrepareConfig) -> None:
    quiet_transformers()
    spec = corpus_spec(config)
    if config.job == "assets":
        fetch_sources(spec)
        GlyphSources.locate(**config.glyphs.model_dump())
        load_loans(config.loans.source)
        if config.model.resnet:
            resnet_weights(config.model.resnet)
        if config.model.backbone:
            backbone = Backbone(config.model.backbone)
            backbone.load()
            log.info("%s has %d characters", backbone.name, len(backbone.characters))  # from its tokenizer
        log.info("Everything that %s downloads is cached", config.name)
    elif corpus := prepare_share(spec, config.shard, config.shards, load_punctuator):
        log.info("The corpus is at %s", corpus.folder)
        if config.job == "tokenizer":
            log.info("The tokenizer's tables are at %s", prepare_lexicon(config, corpus))


def corpus_spec(config: TrainConfig) -> CorpusSpec:
    return validate(CorpusSpec, config.data, "data")


def load_punctuator(folder: Path) -> Punctuator:
    from rpgcm.tasks import punctuation  # with Lightning, which no other preparation needs

    return punctuation.Punctuator(folder)


def prepare_lexicon(config: TrainConfig, corpus: Corpus) -> Path:
    """Learn the pieces and draw the glyphs, once for each corpus, tokenizer and set of fonts."""
    sources = GlyphSources.locate(**config.glyphs.model_dump())
    inherited = Backbone(config.model.backbone).characters if config.model.backbone else []
    stamps = [(path, path.stat().st_mtime_ns) for path in config.glyphs.model_dump().values() if path]
    key = fingerprint(
        recipe_version(), corpus.character_counts, config.tokenizer.model_dump(), inherited, stamps
    )

    def build(folder: Path) -> None:
        log.info("Learning stroke pieces and drawing their glyphs")
        renderer = GlyphRenderer(sources)
        vocabulary = train_vocabulary(
            corpus.character_counts, also_predict=inherited, **config.tokenizer.model_dump()
        )
        Lexicon.build(vocabulary, renderer).save(folder)

    folder = cache_root() / "lexicons" / key
    with writing(folder, "RPGCM_CACHE can name another folder"):
        return build_once(folder, build)


def resnet_weights(name: str) -> dict[str, Tensor]:
    """A ResNet18's weights, from a hub id or a safetensors file."""
    try:
        file = name if name.endswith(".safetensors") else hf_hub_download(name, "model.safetensors")
        state = load_file(file)
        resnet18().load_state_dict(state)
        return state
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise UserError(
            f"model.resnet={name}: could not be loaded ({first_line(error)}). "
            "Name a .safetensors file of ResNet18 weights, or null for random ones."
        ) from error
