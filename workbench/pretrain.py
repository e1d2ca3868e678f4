"""The pretraining run, from its first checks to its export."""

import logging
import shutil
from functools import partial
from pathlib import Path
from typing import Any

from rpgcm.encoders import quiet_transformers
from rpgcm.hanzi.glyphs import GlyphSources
from rpgcm.hanzi.loans import Loan, load_loans
from rpgcm.inference import mask_table
from rpgcm.model import RpgcmConfig, RpgcmForMaskedLM
from rpgcm.model.backbone import Backbone
from rpgcm.model.lexicon import Lexicon
from rpgcm.picture import draw_sentence
from rpgcm.pretrain.baselines import score_baselines
from rpgcm.pretrain.corpus import Corpus, find_corpus, prepare_corpus
from rpgcm.pretrain.costs import TYPICAL_SIZES
from rpgcm.tokenization import RpgcmTokenizer
from runkit import world
from runkit.cache import fingerprint, replace_folder
from runkit.checkpoints import Checkpoint, export
from runkit.fit import fit
from runkit.launch import launch
from runkit.layout import Layout, plan_layout
from runkit.loggers import Tracking
from runkit.machine import keep_freed_memory
from runkit.run import start_run
from runkit.run_folder import check_rerun, check_resume, check_settings, saved_checkpoints, write_metrics
from runkit.shards import module_shards
from workbench.assembly import build_data, build_model, build_module, model_config
from workbench.model_card import write_card
from workbench.preparation import corpus_spec, load_punctuator, prepare_lexicon, resnet_weights
from workbench.schedule import build_schedule
from workbench.schemas.pretrain import TrainConfig
from workbench.scoring.publishing import forget_scores
from workbench.sizing import check_memory, dry_run

log = logging.getLogger(__name__)

# A resumed run must see the same model and the same data.
_FIXED = (
    "seed",
    "model",
    "tokenizer",
    "glyphs",
    "masking",
    "loans",
    "batch.length",
    "batch.rows",
    "data.mix",
    "data.segmenter",
    "data.contents",
)


def pretrain(config: TrainConfig) -> dict[str, float]:
    """Prepare what is missing, train or resume, export to `run_dir/model`, and return the metrics."""
    quiet_transformers()
    if config.dry_run:
        return dry_run(config)
    layout = plan_layout(**config.trainer.placement)
    resuming = bool(saved_checkpoints(config.run_dir))
    found = find_corpus(corpus_spec(config))  # once, since it lists every source
    _check(config, layout, resuming, found)
    # Ranks that srun started take turns at this before they meet, so that none times out on another.
    loans = load_loans(config.loans.source)
    corpus = found or prepare_corpus(corpus_spec(config), load_punctuator)
    lexicon = None if resuming else prepare_lexicon(config, corpus)
    return launch(partial(_train, config, layout, corpus.folder, lexicon, loans), layout)


def _check(config: TrainConfig, layout: Layout, resuming: bool, corpus: Corpus | None) -> None:
    """Find what would stop the run before hours go into preparing its corpus."""
    config.batch.on(layout.ranks)
    shape = model_config(config, TYPICAL_SIZES)
    _check_folder(config)
    if config.trainer.check_memory:
        check_memory(config, layout, corpus)
    if resuming:  # the run's folder has all that the rest would provide
        return
    GlyphSources.locate(**config.glyphs.model_dump())
    if config.model.backbone:
        Backbone(config.model.backbone).check_fits(shape)
    if config.model.glyph and config.model.resnet:
        resnet_weights(config.model.resnet)


def _check_folder(config: TrainConfig) -> None:
    record, steps = config.model_dump(mode="json"), config.trainer.max_steps
    if not steps:  # it only exports, and records nothing
        return check_resume(config.run_dir, record, _FIXED)
    check_rerun(config.run_dir, record, _FIXED)
    if any(saved.name == f"step-{steps:08d}" for saved in saved_checkpoints(config.run_dir)):
        check_settings(config.run_dir, record, ["loss"])  # as with the rate, no step is left to use another


def _train(
    config: TrainConfig, layout: Layout, corpus_folder: Path, new_lexicon: Path | None, loans: list[Loan]
) -> dict[str, float]:
    """One rank's part. Rank 0 also exports."""
    quiet_transformers()
    keep_freed_memory()
    corpus = Corpus(corpus_folder)
    tracking = Tracking(**config.logger.model_dump())
    record = _record(config, layout, corpus, loans)
    training = config.trainer.max_steps > 0 or new_lexicon is not None
    with start_run(config.run_dir, record, _FIXED, tracking, training) as run:
        if training:
            forget_scores(run.folder)
        # The run keeps its own copy: WordPiece and Unigram would not learn exactly the same pieces again.
        with world.together():
            if new_lexicon and world.rank() == 0 and not saved_checkpoints(run.folder):
                copy = partial(shutil.copytree, new_lexicon, dirs_exist_ok=True)
                replace_folder(run.folder / "lexicon", copy)
        config = config.model_copy(update={"batch": config.batch.on(layout.ranks)})
        with world.together():
            lexicon = Lexicon.load(run.folder / "lexicon")
            data = build_data(config, corpus, lexicon, loans)
            model = build_model(config, corpus, lexicon, load_weights=new_lexicon is not None)
        tokenizer = RpgcmTokenizer.from_vocabulary(lexicon.vocabulary, model.config.max_position_embeddings)
        metrics: dict[str, float] = {"parameters": model.num_parameters()}
        log.info("Training %.1fM parameters on %s", metrics["parameters"] / 1e6, layout)
        fitted = fit(
            build_module(config, model, lexicon, tokenizer),
            data.train,
            data.validation,
            layout=layout,
            schedule=build_schedule(config, config.batch.accumulation(layout.ranks)),
            run_dir=run.folder,
            loggers=run.loggers,
        )
        metrics |= fitted.metrics
        if world.rank() > 0:
            return metrics

        if config.validation.baselines:
            metrics |= score_baselines(corpus, lexicon.vocabulary, data.validation)
        model = _export(model.config, fitted.checkpoint, tokenizer, run.folder, metrics)
        if training:  # the file marks a run as finished
            write_metrics(run.folder, metrics)
        _show_scores(metrics)
        _showcase(config, model, tokenizer, run.folder)
    log.info("The model is at %s", run.folder / "model")
    return metrics


def _record(config: TrainConfig, layout: Layout, corpus: Corpus, loans: list[Loan]) -> dict[str, Any]:
    record = config.model_dump(mode="json")
    record["trainer"] |= vars(layout)
    record["data"]["contents"] = corpus.signature()
    record["loans"]["contents"] = fingerprint(
        [(loan.sentence, loan.position, loan.original) for loan in loans]
    )
    return record


def _export(
    shape: RpgcmConfig,
    checkpoint: Checkpoint,
    tokenizer: RpgcmTokenizer,
    run_dir: Path,
    metrics: dict[str, float],
) -> RpgcmForMaskedLM:
    """From the checkpoint, since the model that was trained may be sharded or cast to 16 bits."""
    model = RpgcmForMaskedLM(shape).eval()
    checkpoint.fill(module_shards(model), prefix="objective.model.")

    def save(folder: Path) -> None:
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
        write_card(run_dir, folder, metrics)

    export(run_dir / "model", save)
    return model


def _show_scores(metrics: dict[str, float]) -> None:
    if "val/han_n" not in metrics:
        return
    log.info("\nMasked Han characters in held-out documents (n = %d):", metrics["val/han_n"])
    for key in (key for key in metrics if key.endswith("/han_loss")):
        name = key.partition("/")[0]
        label = "this model" if name == "val" else name.replace("_", " ")
        log.info(
            "  %-17s loss %.3f  top-1 %.1f%%", label, metrics[key], 100 * metrics[f"{name}/han_accuracy"]
        )


def _showcase(config: TrainConfig, model: RpgcmForMaskedLM, tokenizer: RpgcmTokenizer, run_dir: Path) -> None:
    for text, number, candidates in mask_table(model, tokenizer, config.showcase.masks).rows:
        log.info("%s  %s", f"\n{text}\n" if number == 1 else "", candidates)
    if config.showcase.picture:
        draw_sentence(model, tokenizer, config.showcase.picture).savefig(run_dir / "sentence.png")
        log.info("\nA sentence as the model sees it: %s", run_dir / "sentence.png")
