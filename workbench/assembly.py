"""From a config to the objects of a pretraining run."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from huggingface_hub.errors import StrictDataclassError

from rpgcm.hanzi.loans import Loan
from rpgcm.inference import mask_table
from rpgcm.model import RpgcmConfig, RpgcmForMaskedLM
from rpgcm.model.backbone import Backbone, start_from_bert
from rpgcm.model.lexicon import Lexicon
from rpgcm.model.scratch import start_at_neighbours, start_from_frequencies
from rpgcm.pretrain.corpus import Corpus
from rpgcm.pretrain.datasets import TrainingBatches, ValidationBatches, character_kinds
from rpgcm.pretrain.loans import LoanExamples
from rpgcm.pretrain.masking import Masker, Masking
from rpgcm.pretrain.module import PretrainModule
from rpgcm.pretrain.objective import Objective
from rpgcm.pretrain.rows import TrainingRows, row_stride
from rpgcm.tokenization import RpgcmTokenizer
from runkit.errors import UserError
from runkit.module import Optimization
from workbench.preparation import corpus_spec, resnet_weights
from workbench.schemas.pretrain import TrainConfig

log = logging.getLogger(__name__)


@dataclass
class Data:
    train: TrainingBatches
    validation: ValidationBatches


def model_config(config: TrainConfig, sizes: dict[str, Any]) -> RpgcmConfig:
    try:
        return RpgcmConfig(**config.model.architecture, **sizes)
    except StrictDataclassError as error:
        raise UserError(f"model: {error.__cause__}") from error


def build_data(config: TrainConfig, corpus: Corpus, lexicon: Lexicon, known_loans: Sequence[Loan]) -> Data:
    model, batch = config.model, config.batch
    masking = Masking(**config.masking.model_dump())
    if config.loss.cross and not (model.glyph and model.pinyin):
        log.info("Cross-prediction is off: it needs both glyph and pinyin")
    if not (config.loss.cross and model.glyph and model.pinyin):
        masking = replace(masking, cross_rate=0)
    counts, spellings = corpus.character_counts, lexicon.vocabulary.spellings
    divisible = sum(n for c, n in counts.items() if len(spellings[c]) > 1) / sum(counts.values())
    piece_limit = model.max_position_embeddings if model.position_unit == "piece" else None
    masker = Masker(lexicon, masking, divisible, piece_limit)

    loans = LoanExamples(known_loans, masker, config.loans.negatives)
    per_row = config.loans.per_row if config.loss.loan else 0
    if per_row and not loans.train:
        raise UserError(f"{config.loans.source}: every pair is held out: add pairs, or set loss.loan=0")
    rows = TrainingRows(corpus, corpus_spec(config).shares, batch.length, config.seed)
    return Data(
        TrainingBatches(rows, masker, loans, per_row, batch.rows_at_once),
        ValidationBatches(corpus, masker, loans, batch.length, batch.rows_at_once, config.validation.rows),
    )


def build_model(
    config: TrainConfig, corpus: Corpus, lexicon: Lexicon, load_weights: bool = True
) -> RpgcmForMaskedLM:
    """Without `load_weights`, the backbone and ResNet are left for a checkpoint to fill."""
    settings = config.model
    torch.manual_seed(config.seed)
    model = RpgcmForMaskedLM(model_config(config, lexicon.sizes))
    model.rpgcm.embeddings.set_lexicon(lexicon)
    if (glyph := model.rpgcm.embeddings.glyph) is not None:
        glyph.requires_grad_(not settings.freeze_resnet)
        if settings.resnet and load_weights:
            glyph.load_resnet18(resnet_weights(settings.resnet))
    if settings.backbone and load_weights:
        backbone = Backbone(settings.backbone)
        start_from_bert(
            model,
            lexicon.vocabulary,
            backbone.load(),
            backbone.tokenizer,
            counts=corpus.character_counts,
            pieces=settings.piece_start,
            positions=settings.position_start,
        )
    elif load_weights:
        start_from_frequencies(model, lexicon.vocabulary, corpus.character_counts)
        if settings.position_encoding == "rotary":
            start_at_neighbours(model)
    if config.trainer.activation_checkpointing:
        model.activation_checkpointing_enable()
    if config.trainer.compile:
        model.rpgcm.compile_layers()
    return model


def build_module(
    config: TrainConfig, model: RpgcmForMaskedLM, lexicon: Lexicon, tokenizer: RpgcmTokenizer | None = None
) -> PretrainModule:
    """With a tokenizer, each validation also fills the masks of `showcase`."""
    masking, rows = config.masking, config.batch.rows_at_once
    characters = rows * row_stride(config.batch.length)
    return PretrainModule(
        Objective(
            model, lexicon, temperature=config.loans.temperature, probe_characters=not masking.collapse
        ),
        Optimization(**config.optimizer.model_dump()),
        weights=config.loss.model_dump(),
        expected={
            "mlm": characters * masking.rate,
            "loan": rows * config.loans.per_row,
            "cross": characters * 2 * masking.cross_rate,
        },
        kinds=torch.tensor(character_kinds(lexicon.vocabulary)),
        showcase=None if tokenizer is None else partial(mask_table, model, tokenizer, config.showcase.masks),
    )
