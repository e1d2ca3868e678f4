"""The first stage of pretraining: what the config asks for, and what is already on the disk."""

from dataclasses import dataclass
from typing import Any

from huggingface_hub.errors import StrictDataclassError

from rpgcm.model import RpgcmConfig
from rpgcm.pretrain.corpus import Corpus, CorpusSpec, find_for_run
from rpgcm_cli.schemas.common import validate
from rpgcm_cli.schemas.pretrain import TrainConfig
from runkit.distributed.layout import Layout, plan_layout
from runkit.errors import UserError
from runkit.runs.run_folder import CONFIG, flatten, read_mapping, saved_checkpoints

# A resumed run must see the same model and the same data.
FIXED = (
    "seed",
    "model",
    "tokenizer",
    "glyphs",
    "masking",
    "loans",
    "optimizer.name",
    "batch.length",
    "batch.rows",
    "batch.short_steps",
    "batch.short_length",
    "data.mix",
    "data.segmenter",
    "data.contents",
)


@dataclass(frozen=True)
class Plan:
    config: TrainConfig
    layout: Layout
    resuming: bool
    corpus: Corpus | None  # if it is already prepared. It is looked for once, since that lists every source


def plan_run(config: TrainConfig) -> Plan:
    layout = plan_layout(**config.trainer.placement)
    resuming = bool(saved_checkpoints(config.run_dir))
    return Plan(config, layout, resuming, find_run_corpus(config, resuming))


def corpus_spec(config: TrainConfig) -> CorpusSpec:
    encoding = config.data.get("encoding") or config.encoding
    return validate(CorpusSpec, config.data | {"encoding": encoding}, "data")


def find_run_corpus(config: TrainConfig, resuming: bool) -> Corpus | None:
    """The prepared corpus that a run should read, which for a resumed run is the one that it began on."""
    signature = flatten(read_mapping(config.run_dir / CONFIG)).get("data.contents") if resuming else None
    return find_for_run(corpus_spec(config), signature)


def model_config(config: TrainConfig, sizes: dict[str, Any]) -> RpgcmConfig:
    try:
        return RpgcmConfig(**config.model.architecture, **sizes, loan_temperature=config.loans.temperature)
    except StrictDataclassError as error:
        raise UserError(f"model: {error.__cause__}") from error
