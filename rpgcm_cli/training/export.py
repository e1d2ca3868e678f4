"""The last stage of pretraining: write the model and its scores, and show what it has learned."""

import logging
from functools import partial
from pathlib import Path

from rpgcm.hanzi.loans import Loan, record_loans, recorded_loans
from rpgcm.inference import mask_table
from rpgcm.model import RpgcmForMaskedLM
from rpgcm.model.composed.model import ComposedModel
from rpgcm.picture import draw_sentence
from rpgcm.tokenization import RpgcmTokenizer
from rpgcm_cli.schemas.pretrain import TrainConfig
from rpgcm_cli.training.assembly import Model
from rpgcm_cli.training.lifecycle import TrainingRun

log = logging.getLogger(__name__)


def export_run(
    run: TrainingRun,
    config: TrainConfig,
    model: Model,
    tokenizer: RpgcmTokenizer,
    loans: list[Loan],
    metrics: dict[str, float],
) -> None:
    exported = model.fold() if isinstance(model, ComposedModel) else model
    run.export(partial(_save, config, model, exported, tokenizer, loans))
    run.finish(metrics)
    _show_scores(metrics)
    _showcase(config, exported, tokenizer, run.folder)


def _save(
    config: TrainConfig,
    model: Model,
    exported: RpgcmForMaskedLM,
    tokenizer: RpgcmTokenizer,
    loans: list[Loan],
    folder: Path,
) -> None:
    exported.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    backbone = config.model.backbone
    earlier = recorded_loans(backbone) if backbone and Path(backbone).expanduser().is_dir() else set()
    record_loans(folder, loans if config.loss.loan else [], earlier)
    if isinstance(model, ComposedModel):
        model.save_composer(folder)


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
