"""The pretraining run, from its first checks to its export."""

import logging
import shutil
from pathlib import Path

import transformers

from rpgcm.hanzi.glyphs import GlyphSources
from rpgcm.hanzi.loans import load_loans
from rpgcm.inference import rank_characters
from rpgcm.model import RpgcmForMaskedLM
from rpgcm.model.backbone import Backbone
from rpgcm.model.lexicon import Lexicon
from rpgcm.picture import draw_sentence
from rpgcm.pretrain.baselines import score_baselines
from rpgcm.pretrain.corpus import prepare_corpus
from rpgcm.pretrain.memory import TYPICAL_SIZES, training_bytes
from rpgcm.tokenization import RpgcmTokenizer
from runkit.cache import fingerprint, replace_folder
from runkit.errors import UserError
from runkit.fit import Schedule, fit
from runkit.loggers import Tracking, open_loggers
from runkit.machine import available_bytes, keep_freed_memory, pick_accelerator, pick_precision
from runkit.run_folder import open_run, write_metrics
from workbench.assembly import build_data, build_model, build_module, model_config
from workbench.preparation import corpus_spec, prepare_lexicon, resnet_weights
from workbench.schema import TrainConfig

log = logging.getLogger(__name__)

# A resumed run must see the same model and the same data.
_FIXED = (
    "seed",
    "model",
    "tokenizer",
    "masking",
    "loans",
    "batch.length",
    "batch.rows",
    "data.mix",
    "data.segmenter",
    "corpus",
)


def pretrain(config: TrainConfig) -> dict[str, float]:
    """Prepare what is missing, train or resume, export to `run_dir/model`, and return the metrics."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    keep_freed_memory()
    schedule = _schedule(config)
    _check(config, schedule)
    loans = load_loans(config.loans.source)
    corpus = prepare_corpus(corpus_spec(config))
    cached_lexicon = prepare_lexicon(config, corpus)

    run_dir = config.run_dir
    contents = fingerprint(corpus.character_counts, corpus.stats["kept"])  # the same wherever the files lie
    record = config.model_dump(mode="json") | {"corpus": contents}
    with open_run(run_dir, record, _FIXED) as resuming:
        # The run keeps its own copy: WordPiece and Unigram would not learn exactly the same pieces again.
        if not resuming:
            replace_folder(
                run_dir / "lexicon", lambda to: shutil.copytree(cached_lexicon, to, dirs_exist_ok=True)
            )
        lexicon = Lexicon.load(run_dir / "lexicon")
        data = build_data(config, corpus, lexicon, loans)
        model = build_model(config, corpus, lexicon, load_weights=not resuming)
        module = build_module(config, model, lexicon)
        metrics: dict[str, float] = {"parameters": model.num_parameters()}
        log.info(
            "Training %.1fM parameters on %s in %s",
            metrics["parameters"] / 1e6,
            schedule.accelerator,
            schedule.precision,
        )
        with open_loggers(run_dir, record, Tracking(**config.logger.model_dump())) as loggers:
            validation = data.validation if len(data.validation) else None
            metrics |= fit(
                module, data.train, validation, schedule=schedule, run_dir=run_dir, loggers=loggers
            )

        tokenizer = RpgcmTokenizer.from_vocabulary(lexicon.vocabulary, model.config.max_position_embeddings)
        replace_folder(
            run_dir / "model", lambda to: (model.save_pretrained(to), tokenizer.save_pretrained(to))
        )
        if config.validation.baselines:
            metrics |= score_baselines(corpus, lexicon.vocabulary, data.validation)
        write_metrics(run_dir, metrics)
        _show_scores(metrics)
        _showcase(config, model.eval(), tokenizer, run_dir)
    log.info("The model is at %s", run_dir / "model")
    return metrics


def _schedule(config: TrainConfig) -> Schedule:
    trainer = config.trainer
    accelerator = pick_accelerator(trainer.accelerator)
    return Schedule(
        accelerator=accelerator,
        precision=pick_precision(trainer.precision, accelerator),
        max_steps=trainer.max_steps,
        accumulation=config.batch.rows // config.batch.rows_at_once,
        log_every=trainer.log_every,
        validate_every=trainer.validate_every,
        checkpoint_every=trainer.checkpoint_every,
        loader_workers=config.batch.workers,
        seed=config.seed,
    )


def _check(config: TrainConfig, schedule: Schedule) -> None:
    """Find what would stop the run before hours go into preparing its corpus."""
    shape = model_config(config, TYPICAL_SIZES)
    needed = training_bytes(
        shape,
        rows=config.batch.rows_at_once,
        length=config.batch.length,
        half_precision=schedule.precision != "32-true",
        checkpointing=config.trainer.activation_checkpointing,
        on_cpu=schedule.accelerator == "cpu",
    )
    if config.trainer.check_memory and needed > (free := available_bytes(schedule.accelerator)):
        raise UserError(
            f"{config.name} needs about {needed / 2**30:.0f} GiB and the {schedule.accelerator} device has "
            f"{free / 2**30:.0f} GiB free. Try trainer.activation_checkpointing=true, batch.micro_rows=1, "
            "a shorter batch.length or a smaller experiment; trainer.check_memory=false skips this check."
        )
    corpus_spec(config)
    GlyphSources.locate(**config.glyphs.model_dump())
    if config.model.backbone:
        Backbone(config.model.backbone).check_fits(shape)
    if config.model.glyph and config.model.resnet:
        resnet_weights(config.model.resnet)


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
    for text in config.showcase.masks:
        log.info("\n%s", text)
        for candidates in rank_characters(model, tokenizer, text):
            log.info(
                "  %s", "  ".join(f"{character} {probability:.1%}" for character, probability in candidates)
            )
    if config.showcase.picture:
        draw_sentence(model, tokenizer, config.showcase.picture).savefig(run_dir / "sentence.png")
        log.info("\nA sentence as the model sees it: %s", run_dir / "sentence.png")
