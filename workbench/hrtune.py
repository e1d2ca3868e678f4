"""The HR-tuning run, from its questions or instructions to its export."""

import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

from closeread.chat import ChatFormat
from hrtune import packing
from hrtune.costs import workload
from hrtune.files import read_files
from hrtune.hrbench import split_by_year
from hrtune.instructions import Conversation, write_alpaca
from hrtune.lessons import make_lessons
from hrtune.module import ChatModule
from hrtune.network import Lora, build_network, check_fits
from hrtune.weights import Pretrained
from rpgcm.encoders import quiet_transformers
from runkit import world
from runkit.cache import fingerprint
from runkit.checkpoints import export
from runkit.errors import UserError
from runkit.fit import fit
from runkit.footprint import GIB, footprint
from runkit.launch import launch
from runkit.layout import Layout, intended_layouts, plan_layout
from runkit.loggers import Tracking
from runkit.machine import keep_freed_memory
from runkit.module import Optimization
from runkit.run import start_run
from runkit.run_folder import check_rerun, write_metrics
from runkit.splits import hold_out
from workbench.model_card import write_card
from workbench.schedule import build_schedule
from workbench.schemas.hrtune import HrtuneConfig
from workbench.scoring.publishing import forget_scores

log = logging.getLogger(__name__)

# A resumed run must see the same model and the same data.
_FIXED = ("seed", "model.contents", "lora", "data.contents", "batch.length", "batch.size")


@dataclass(frozen=True)
class Data:
    train: list[packing.Encoded]
    heldout: list[packing.Encoded]
    counts: dict[str, float]
    signature: str


def hrtune(config: HrtuneConfig) -> dict[str, float]:
    """Train or resume, export to `run_dir/model`, and return the metrics."""
    quiet_transformers()
    source = Pretrained(config.model.name)
    check_fits(source.config, config.batch.length)
    if config.dry_run:
        return _dry_run(config, source)
    layout = plan_layout(**config.trainer.placement)
    _check_batch(config, layout)
    data = load_data(config, source)
    source.check(_network(config, source, layout))  # which downloads it, before ranks could time out on that
    record = config.model_dump(mode="json")
    record["trainer"] |= vars(layout)
    record["model"]["contents"], record["data"]["contents"] = source.signature, data.signature
    check_rerun(config.run_dir, record, _FIXED)
    return launch(partial(_train, config, layout, data, record), layout)


def prepare(config: HrtuneConfig, job: str) -> None:
    """`prepare.py`'s jobs."""
    quiet_transformers()
    if job == "instructions":
        conversations = load_conversations(config)[0]
        config.run_dir.mkdir(parents=True, exist_ok=True)
        write_alpaca(file := config.run_dir / "instructions.json", conversations)
        log.info("%s examples are in %s", f"{len(conversations):,}", file)
    else:
        source = Pretrained(config.model.name)
        ChatFormat(source.tokenizer)
        source.check(build_network(source.config))
        log.info("%s is at %s", source.name, source.folder)


def load_conversations(config: HrtuneConfig) -> tuple[list[Conversation], dict[str, float]]:
    data = config.data
    if data.path is None:
        raise UserError("set data.path to your questions or instructions: HRBench itself is not published")
    questions, conversations = read_files(data.path)
    if not questions:
        return conversations, {}
    train = (
        questions if data.test_year is None else split_by_year(questions, data.test_year, "data.test_year")[0]
    )
    lessons, rows = make_lessons(train, questions, data.sets, data.cite)
    log.info(
        "%d of %d questions are trained on. Of their chains' rows, %d are used; %d hold or judge an option, "
        "%d start from a deduction, and %d name a source's number in their prose.",
        *(len(train), len(questions), *rows.values()),
    )
    if not lessons and not conversations:
        raise UserError(
            f"{data.path}: no row of a chain is left to train on: check the chains and data.test_year"
        )
    return lessons + conversations, {f"data/{name}_rows_n": count for name, count in rows.items()}


def load_data(config: HrtuneConfig, source: Pretrained) -> Data:
    conversations, counts = load_conversations(config)
    chat, length = ChatFormat(source.tokenizer), config.batch.length
    (train, long), (heldout, more) = (
        packing.encode(part, chat, length) for part in hold_out(conversations, config.data.heldout)
    )
    if too_long := long + more:
        cause = f"{too_long[0]}: one of {len(too_long):,} example(s) longer than batch.length={length} tokens"
        if config.data.too_long == "error" or not train:
            raise UserError(f"{cause}: raise that{', or set data.too_long=drop' * bool(train)}")
        log.warning("%s, which are left out", cause)
    tokens = sum(len(example.ids) for example in train)
    log.info(
        "%s examples of %s tokens to train on, and %d held out",
        f"{len(train):,}",
        f"{tokens:,}",
        len(heldout),
    )
    counts |= {"data/train_n": len(train), "data/heldout_n": len(heldout), "data/too_long_n": len(too_long)}
    signature = fingerprint(
        [[fingerprint(example.ids.tolist()) for example in part] for part in (train, heldout)]
    )
    return Data(train, heldout, counts, signature)


def _check_batch(config: HrtuneConfig, layout: Layout) -> None:
    if config.batch.size < layout.ranks:
        raise UserError(f"batch.size={config.batch.size} leaves some of the {layout.ranks} ranks no example")


def _lora(config: HrtuneConfig) -> Lora | None:
    return Lora(config.lora.rank, config.lora.alpha) if config.lora.rank else None


def _network(config: HrtuneConfig, source: Pretrained, layout: Layout) -> Any:
    halved = layout.precision == "bf16-mixed" and layout.strategy in ("single", "ddp")
    network = build_network(source.config, _lora(config), torch.bfloat16 if halved else torch.float32)
    if config.trainer.activation_checkpointing:
        network.activation_checkpointing_enable({"use_reentrant": False})
    return network


def _tokens(config: HrtuneConfig, layout: Layout) -> int:
    return config.batch.tokens or (4096 if layout.accelerator == "cuda" else 1024)


def _batches(config: HrtuneConfig, layout: Layout, data: Data) -> packing.TrainingBatches:
    sizes = {
        "step_size": config.batch.size,
        "steps": config.trainer.max_steps,
        "tokens": _tokens(config, layout),
    }
    return packing.fitting_batches(data.train, **sizes, ranks=layout.ranks, seed=config.seed)


def _dry_run(config: HrtuneConfig, source: Pretrained) -> dict[str, float]:
    """Needs the model's config alone, and its tokenizer if there is data to count."""
    data = load_data(config, source) if config.data.path else None
    plan = dict(data.counts) if data else {}
    for layout in intended_layouts(**config.trainer.placement):
        _check_batch(config, layout)
        network = _network(config, source, layout)
        tokens = max(_tokens(config, layout), config.batch.length)
        if data:
            tokens = max(_batches(config, layout, data).sizes(config.trainer.max_steps))
        work = workload(network, layout, tokens, config.trainer.activation_checkpointing)
        needed, where = footprint(work, layout), "GPU" if layout.accelerator == "cuda" else "CPU rank"
        host = f", and {needed.offloaded / GIB:.1f} GiB of its host's" * bool(needed.offloaded)
        log.info(
            "Each %s: about %.1f GiB%s, at %d tokens in a pass (%s)",
            where,
            needed.device / GIB,
            host,
            tokens,
            layout,
        )
        plan |= {f"{layout.accelerator}_gib": needed.device / GIB, "trained_parameters": work.trained}
        plan["parameters"] = sum(weight.numel() for weight in network.parameters())
    log.info(
        "%s parameters, of which %s are trained, for %d steps of %d examples. "
        "A checkpoint takes %.1f GiB on disk, and as much of the hosts' memory while it is written.",
        *(f"{plan[name]:,}" for name in ("parameters", "trained_parameters")),
        *(config.trainer.max_steps, config.batch.size, 12 * plan["trained_parameters"] / GIB),
    )
    return plan


def _train(config: HrtuneConfig, layout: Layout, data: Data, record: dict[str, Any]) -> dict[str, float]:
    """One rank's part. Rank 0 also exports."""
    quiet_transformers()
    keep_freed_memory()
    batches = _batches(config, layout, data)
    schedule = build_schedule(config, batches.parts // layout.ranks)
    with start_run(config.run_dir, record, _FIXED, Tracking(**config.logger.model_dump())) as run:
        forget_scores(run.folder)
        with world.together():
            source = Pretrained(config.model.name)
            module = ChatModule(
                _network(config, source, layout), Optimization(**config.optimizer.model_dump())
            )
        trained = sum(weight.numel() for weight in module.parameters() if weight.requires_grad)
        epochs = schedule.max_steps * config.batch.size / len(data.train)
        log.info("Training %.1fM parameters on %s, for %.2g epochs", trained / 1e6, layout, epochs)
        fitted = fit(
            module,
            batches,
            packing.ValidationBatches(data.heldout, _tokens(config, layout)),
            layout=layout,
            schedule=schedule,
            run_dir=run.folder,
            loggers=run.loggers,
            start=lambda shards: source.fill(
                {n.removeprefix("network."): s for n, s in shards.items()}, config.seed
            ),
        )
        metrics = {"trained_parameters": trained, **data.counts, **fitted.metrics}
        if world.rank() > 0:
            return metrics

        def save(folder: Path) -> None:
            source.export(fitted.checkpoint, _lora(config), ChatFormat(source.tokenizer).end_of_turn, folder)
            write_card(run.folder, folder, metrics)

        export(run.folder / "model", save)
        write_metrics(run.folder, metrics)
    log.info("The model is at %s", run.folder / "model")
    return metrics
