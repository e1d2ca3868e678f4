"""From a config to the objects of a pretraining run."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch

from rpgcm.hanzi.loans import Loan
from rpgcm.inference import mask_table
from rpgcm.model import RpgcmForMaskedLM
from rpgcm.model.backbone import Backbone
from rpgcm.model.composed.lexicon import CharacterLexicon
from rpgcm.model.composed.model import ComposedModel, trained_counts
from rpgcm.model.composed.start import (
    fit_loan_likeness,
    start_from_bert,
    start_from_export,
    start_from_scratch,
)
from rpgcm.model.lexicon import Lexicon
from rpgcm.model.piece_start import start_pieces_from_bert
from rpgcm.model.resnet_weights import resnet_weights
from rpgcm.model.scratch import start_at_neighbours, unigram_bias
from rpgcm.pretrain.batch import Collator
from rpgcm.pretrain.contexts import context_vectors
from rpgcm.pretrain.corpus import Corpus
from rpgcm.pretrain.datasets import TrainingBatches, ValidationBatches, character_kinds
from rpgcm.pretrain.loans import LoanExamples
from rpgcm.pretrain.masking import Masker, Masking
from rpgcm.pretrain.module import LOSSES, PretrainModule
from rpgcm.pretrain.objective import CharacterObjective, Objective, PieceObjective
from rpgcm.pretrain.rows import TrainingRows, row_stride
from rpgcm.pretrain.sampling import ClassSampler
from rpgcm.tokenization import RpgcmTokenizer
from rpgcm_cli.schemas.pretrain import TrainConfig
from rpgcm_cli.training.plan import corpus_spec, model_config
from runkit.errors import UserError
from runkit.train.module import Optimization

log = logging.getLogger(__name__)

Model = ComposedModel | RpgcmForMaskedLM  # by character, or by piece


@dataclass
class Data:
    train: TrainingBatches
    validation: ValidationBatches


def build_data(config: TrainConfig, corpus: Corpus, lexicon: Lexicon, known_loans: Sequence[Loan]) -> Data:
    model, batch = config.model, config.batch
    masking = Masking(**config.masking.model_dump())
    if config.loss.cross and not (model.glyph and model.pinyin):
        log.info("Cross-prediction is off: it needs both glyph and pinyin")
    if not (config.loss.cross and model.glyph and model.pinyin):
        masking = replace(masking, cross_rate=0)
    counts, spellings = corpus.character_counts, lexicon.vocabulary.spellings
    divisible = sum(n for c, n in counts.items() if len(spellings[c]) > 1) / sum(counts.values())
    by_token = model.position_unit == "piece" or model.by_character
    piece_limit = model.max_position_embeddings if by_token else None
    masker = Masker(lexicon, masking, divisible, piece_limit)

    loans = LoanExamples(known_loans, masker, config.loans.negatives)
    per_row = config.loans.per_row if config.loss.loan else 0
    if per_row and not loans.train:
        raise UserError(f"{config.loans.source}: every pair is held out: add pairs, or set loss.loan=0")
    rows = TrainingRows(corpus, corpus_spec(config).shares, batch.length, config.seed)
    collate, size = Collator(lexicon, pool_pieces=model.pool_pieces is True), batch.rows_at_once
    train = TrainingBatches(
        rows,
        masker,
        collate,
        loans,
        loans_per_row=per_row,
        size=size,
        step_rows=batch.rows,
        classes=_sampler(config, lexicon),
        short_steps=batch.short_steps,
        short_length=batch.short_length,
    )
    return Data(
        train,
        ValidationBatches(corpus, masker, collate, loans, batch.length, size, config.validation.rows),
    )


def _sampler(config: TrainConfig, lexicon: Lexicon) -> ClassSampler | None:
    size = config.loss.sampled_classes
    if isinstance(lexicon, CharacterLexicon) and size and size < lexicon.vocabulary.num_classes:
        return ClassSampler(trained_counts(lexicon), size, config.seed)
    return None


def build_model(
    config: TrainConfig,
    corpus: Corpus,
    lexicon: Lexicon,
    load_weights: bool = True,
    loans: Sequence[Loan] = (),
) -> Model:
    """Without `load_weights`, the weights are left for a checkpoint to fill."""
    settings, shape = config.model, model_config(config, lexicon.sizes)
    torch.manual_seed(config.seed)
    model: Model
    if isinstance(lexicon, CharacterLexicon):
        model = ComposedModel(shape, lexicon, train_resnet=not settings.freeze_resnet)
        network, resnet = model.network, model.composer.resnet
    else:
        network = model = RpgcmForMaskedLM(shape)
        network.rpgcm.embeddings.set_lexicon(lexicon)
        resnet = network.rpgcm.embeddings.glyph
    if resnet is not None:
        resnet.requires_grad_(not settings.freeze_resnet)
        if settings.resnet and load_weights:
            resnet.load_resnet18(resnet_weights(settings.resnet))
    if load_weights:
        if isinstance(model, ComposedModel):
            _start_characters(config, model, corpus, [loan for loan in loans if not loan.held_out])
        else:
            _start_pieces(config, model, corpus, lexicon)
        if settings.position_encoding == "rotary" and not settings.backbone:
            start_at_neighbours(network)
    return model


def _start_characters(
    config: TrainConfig, model: ComposedModel, corpus: Corpus, loans: Sequence[Loan]
) -> None:
    settings = config.model
    if not settings.backbone:
        start_from_scratch(model, context_vectors(corpus, model.lexicon.vocabulary, settings.hidden_size))
    elif (backbone := Backbone(settings.backbone)).is_rpgcm:
        start_from_export(model, backbone.load(), backbone.composer_folder)
    else:
        start_from_bert(model, backbone.bert_weights(settings.new_head), settings.position_start)
    if loans and config.loss.loan:
        fit_loan_likeness(model, loans)


def _start_pieces(config: TrainConfig, model: RpgcmForMaskedLM, corpus: Corpus, lexicon: Lexicon) -> None:
    settings, counts = config.model, corpus.character_counts
    if not settings.backbone:
        model.head.decoder.bias.data.copy_(unigram_bias(lexicon.vocabulary, counts))
        return
    start_pieces_from_bert(
        model,
        lexicon.vocabulary,
        Backbone(settings.backbone).bert_weights(settings.new_head),
        counts=counts,
        pieces=settings.piece_start,
        positions=settings.position_start,
    )


def build_module(
    config: TrainConfig, model: Model, lexicon: Lexicon, tokenizer: RpgcmTokenizer | None = None
) -> PretrainModule:
    """With a tokenizer, each validation also fills the masks of `showcase`."""
    masking, rows = config.masking, config.batch.rows_at_once
    characters = rows * row_stride(config.batch.length)
    network = model.network if isinstance(model, ComposedModel) else model
    if config.trainer.activation_checkpointing:
        network.activation_checkpointing_enable()
    objective: Objective
    if isinstance(model, ComposedModel):
        objective = CharacterObjective(model, lexicon)
    else:
        probe = not masking.collapse
        objective = PieceObjective(
            model, lexicon, temperature=config.loans.temperature, probe_characters=probe
        )
    return PretrainModule(
        objective,
        Optimization(**config.optimizer.model_dump()),
        weights=config.loss.model_dump(include=set(LOSSES)),
        expected={
            "mlm": characters * masking.rate,
            "loan": rows * config.loans.per_row,
            "cross": characters * 2 * masking.cross_rate,
        },
        kinds=torch.tensor(character_kinds(lexicon.vocabulary)),
        showcase=None if tokenizer is None else partial(mask_table, model, tokenizer, config.showcase.masks),
    )
