"""What the benchmarks of RPGCM's speed start from: the base model's settings, on the demo's prose."""

from collections.abc import Sequence

from rpgcm.encoders import quiet_transformers
from rpgcm.model.composed.lexicon import load_lexicon
from rpgcm.model.lexicon import Lexicon
from rpgcm.pretrain.corpus import CODE_POINT, Corpus, prepare_corpus
from rpgcm.pretrain.rows import TrainingRows
from rpgcm_cli.config import load_config
from rpgcm_cli.schemas.pretrain import TrainConfig
from rpgcm_cli.training.plan import corpus_spec
from rpgcm_cli.training.preparation import prepare_lexicon

BERT = "google-bert/bert-base-chinese"
DEFAULTS = [
    "experiment=rpgcm_base",
    f"model.backbone={BERT}",
    "data=demo",
    # Only the prose. Short poems would flatter RPGCM, which attends within each.
    *(f"data.sources.{name}=null" for name in ("tang", "song", "odes")),
    "loans.source=textbook",
    "batch.length=512",
    "batch.rows=2",
]


def prepare(overrides: Sequence[str]) -> tuple[TrainConfig, Corpus, Lexicon]:
    quiet_transformers()
    config = load_config([*DEFAULTS, *overrides])
    corpus = prepare_corpus(corpus_spec(config))
    return config, corpus, load_lexicon(prepare_lexicon(config, corpus))


def texts(config: TrainConfig, corpus: Corpus, count: int) -> list[str]:
    """The first rows that training would read, each a little short of `batch.length` characters."""
    rows = TrainingRows(corpus, corpus_spec(config).shares, config.batch.length, config.seed)
    return ["".join(map(chr, rows[sample] & CODE_POINT)) for sample in range(count)]
