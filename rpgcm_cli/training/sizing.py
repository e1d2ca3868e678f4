"""How large a pretraining run is, worked out before it starts and without downloading anything."""

import logging
from dataclasses import replace

import torch

from rpgcm.pretrain.corpus import Corpus, find_corpus
from rpgcm.pretrain.costs import (
    TYPICAL_SIZES,
    count_parameters,
    flops_per_position,
    sequence_length,
    workload,
)
from rpgcm.pretrain.rows import TrainingRows, row_stride
from rpgcm_cli.schemas.pretrain import TrainConfig
from rpgcm_cli.training.plan import corpus_spec, model_config
from runkit.distributed.footprint import GIB, Footprint, footprint
from runkit.distributed.layout import Layout, intended_layouts
from runkit.distributed.machine import available_bytes, peak_flops
from runkit.errors import UserError

log = logging.getLogger(__name__)

_TOKENS_PER_CHARACTER = {"types": 1.3, "tokens": 1.05}  # by `tokenizer.weighting`
_GPU_MFU, _CPU_MFU = 0.2, 0.5  # about what docs/results.md reports
_H100_FLOPS = {"32-true": 67e12, "bf16-mixed": 989e12, "16-mixed": 989e12}
_STRATEGIES = ("ddp", "fsdp2", "zero2", "zero3", "zero2_offload", "zero3_offload")


def needed_memory(config: TrainConfig, layout: Layout, corpus: Corpus | None) -> Footprint:
    batch, tokens = config.batch.on(layout.ranks), _positions_per_character(config)
    work = workload(
        model_config(config, TYPICAL_SIZES),
        layout,
        positions=batch.rows_at_once * batch.length * tokens,
        sequence=_sequence_positions(config, layout, corpus),
        checkpointing=config.trainer.activation_checkpointing,
        freeze_resnet=config.model.freeze_resnet,
        muon=config.optimizer.name == "muon",
    )
    return footprint(work, layout)


def needed_hours(config: TrainConfig, layout: Layout, corpus: Corpus | None) -> tuple[float, str]:
    """With the rate that this assumes, in words. Ranks are taken to lose no time in talking."""
    shape, batch = model_config(config, TYPICAL_SIZES), config.batch
    classes = (config.model.by_character and config.loss.sampled_classes) or shape.num_characters
    each = flops_per_position(
        shape, _sequence_positions(config, layout, corpus), config.masking.rate, classes
    )
    positions = config.trainer.max_steps * batch.rows * batch.length * _positions_per_character(config)
    if layout.accelerator == "cuda":
        peak = _H100_FLOPS[layout.precision]
        rate, assumed = (
            _GPU_MFU * peak * layout.ranks,
            f"{_GPU_MFU:.0%} of an H100's {peak / 1e12:.0f} TFLOPS",
        )
    else:
        peak = peak_flops(torch.device("cpu"), layout.precision)
        rate, assumed = (
            _CPU_MFU * peak * layout.nodes,
            f"{_CPU_MFU:.0%} of this CPU's {peak / 1e9:.0f} GFLOPS",
        )
    return each * positions / rate / 3600, assumed


def check_memory(config: TrainConfig, layout: Layout, corpus: Corpus | None) -> None:
    needed = needed_memory(config, layout, corpus).device
    gpu = layout.accelerator == "cuda"
    needed *= 1 if gpu else layout.devices
    if needed > (free := available_bytes(layout.accelerator)):
        raise UserError(
            f"{config.name} needs about {needed / GIB:.0f} GiB and {'a GPU' if gpu else 'this machine'} has "
            f"{free / GIB:.0f} GiB free. Try trainer.activation_checkpointing=true, batch.micro_rows=1, "
            "a shorter batch.length or a smaller experiment; trainer.check_memory=false skips this check."
        )


def dry_run(config: TrainConfig) -> dict[str, float]:
    """Print the plan."""
    trainer, layouts = config.trainer, intended_layouts(**config.trainer.placement)
    corpus = find_corpus(corpus_spec(config))
    ranks = layouts[0].ranks
    batch = config.batch.on(ranks)
    characters = trainer.max_steps * batch.rows * row_stride(batch.length)
    plan: dict[str, float] = {
        "parameters": count_parameters(model_config(config, TYPICAL_SIZES)),
        "steps": trainer.max_steps,
        "tokens": round(characters * _tokens_per_character(config)),
    }
    checkpoints = trainer.keep_checkpoints + 3  # the best, one to go back to, and the one being written
    lines = {
        "parameters": f"about {plan['parameters'] / 1e6:,.1f}M",
        "steps": f"{trainer.max_steps:,}",
        "a step": f"{batch.rows} rows of {batch.length:,} characters = {ranks} ranks x "
        f"{batch.accumulation(ranks)} micro-batches x {batch.rows_at_once} rows",
        "tokens": f"about {plan['tokens']:,} ({characters:,} characters)",
        "corpus": "not yet prepared for this run: rpgcm-prepare job=tokenizer, with the same overrides",
        "checkpoints": f"up to {checkpoints * 12 * plan['parameters'] / GIB:.1f} GiB of disk",
    }
    if corpus:
        size = sum(len(corpus.stream("train", category)) for category in corpus.categories)
        lines["corpus"] = f"{size:,} characters, read {characters / size:,.1f} times"
    for layout in layouts:
        needed = needed_memory(config, layout, corpus)
        plan[f"{layout.accelerator}_gib"] = needed.device / GIB
        where = "each GPU" if layout.accelerator == "cuda" else "each CPU rank"
        host = f", and {needed.offloaded / GIB:.1f} GiB of its host's" if needed.offloaded else ""
        lines[where] = f"about {needed.device / GIB:.1f} GiB{host} ({layout})"
        hours, assumed = needed_hours(config, layout, corpus)
        plan[f"{layout.accelerator}_hours"] = hours
        if layout.accelerator == "cuda":
            lines["time on GPUs"] = (
                f"about {hours:,.1f} hours, or {hours * ranks:,.1f} GPU-hours, at {assumed}"
            )
        else:
            lines["time on CPUs"] = f"about {hours:,.1f} hours, at {assumed}"
    log.info("%s: a dry run", config.name)
    for label, text in lines.items():
        log.info("  %-14s %s", label, text)
    if layouts[0].accelerator == "cuda":
        _show_alternatives(config, layouts[0], corpus)
    return plan


def _sequence_positions(config: TrainConfig, layout: Layout, corpus: Corpus | None) -> float:
    """Until the corpus has been prepared, its documents are taken to fill whole rows."""
    batch = config.batch.on(layout.ranks)
    characters: float = batch.length
    if corpus:
        rows = TrainingRows(corpus, corpus_spec(config).shares, batch.length, config.seed)
        characters = sequence_length(rows, batch.rows_at_once)
    return characters * _positions_per_character(config)


def _positions_per_character(config: TrainConfig) -> float:
    return 1 if config.model.pool_pieces else _tokens_per_character(config)


def _tokens_per_character(config: TrainConfig) -> float:
    if config.model.by_character or config.tokenizer.method == "characters":
        return 1
    return _TOKENS_PER_CHARACTER[config.tokenizer.weighting]


def _show_alternatives(config: TrainConfig, layout: Layout, corpus: Corpus | None) -> None:
    log.info("\nGiB on each of %d GPUs, without and with trainer.activation_checkpointing:", layout.ranks)
    variants = [
        config.model_copy(
            update={"trainer": config.trainer.model_copy(update={"activation_checkpointing": on})}
        )
        for on in (False, True)
    ]
    for preset in _STRATEGIES:
        if (preset, layout.precision) == ("fsdp2", "16-mixed"):
            continue
        needs_adamw = preset.startswith("zero") and config.optimizer.name == "muon"
        other = replace(layout, strategy=preset.removesuffix("_offload"), offload=preset.endswith("_offload"))
        needs = (needed_memory(variant, other, corpus).device / GIB for variant in variants)
        log.info(
            "  trainer=%-14s %6.1f %6.1f%s",
            preset,
            *needs,
            "  with optimizer.name=adamw" if needs_adamw else "",
        )
