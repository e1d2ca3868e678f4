"""The HR-tuning run, from its questions or instructions to its export."""

import logging
from functools import partial
from typing import Any

import torch

from closeread.chat import ChatFormat
from hrtune import packing
from hrtune.costs import workload
from hrtune.instructions import write_alpaca
from hrtune.module import ChatModule
from hrtune.network import Lora, build_network, check_fits
from hrtune.weights import Pretrained
from rpgcm.encoders import quiet_transformers
from rpgcm_cli.schemas.hrtune import HrtuneConfig
from rpgcm_cli.training.chat_data import Data, load_conversations, load_data, show_example
from rpgcm_cli.training.lifecycle import check_folder, training_run
from rpgcm_cli.training.schedule import build_schedule
from runkit.distributed import world
from runkit.distributed.footprint import GIB, footprint
from runkit.distributed.launch import launch
from runkit.distributed.layout import Layout, intended_layouts, plan_layout
from runkit.errors import UserError
from runkit.runs import staging
from runkit.runs.run_folder import hold_folder
from runkit.train.module import Optimization
from runkit.train.watch import Criteria

log = logging.getLogger(__name__)

# A resumed run must see the same model and the same data.
_FIXED = ("seed", "model.contents", "lora", "data.contents", "batch.length", "batch.size")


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
    check_folder(config.run_dir, record, _FIXED)
    return launch(partial(_train, config, layout, data, record), layout)


def prepare(config: HrtuneConfig, job: str) -> None:
    """`prepare.py`'s jobs."""
    quiet_transformers()
    if job == "instructions":
        conversations = load_conversations(config).train
        with hold_folder(config.run_dir):
            write_alpaca(staging.staged(config.run_dir) / "instructions.json", conversations)
            staging.commit(config.run_dir)
        log.info("%s examples are in %s", f"{len(conversations):,}", config.run_dir / "instructions.json")
    else:
        source = Pretrained(config.model.name)
        ChatFormat(source.tokenizer)
        source.check(build_network(source.config))
        log.info("%s is at %s", source.name, source.folder)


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
    if data:
        show_example(data.train[0], source)
    for layout in intended_layouts(**config.trainer.placement):
        _check_batch(config, layout)
        network = _network(config, source, layout)
        tokens = max(_tokens(config, layout), config.batch.length)
        if data:
            tokens = max(_batches(config, layout, data).sizes(config.trainer.max_steps))
        work = workload(network, layout, tokens, config.trainer.activation_checkpointing)
        needed, where = footprint(work, layout), "GPU" if layout.accelerator == "cuda" else "CPU rank"
        host = f", and {needed.offloaded / GIB:.1f} GiB of its host's" if needed.offloaded else ""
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
    batches = _batches(config, layout, data)
    schedule = build_schedule(config, batches.parts // layout.ranks)
    with training_run(config, record, _FIXED) as run:
        with world.together():
            source = Pretrained(config.model.name)
            module = ChatModule(
                _network(config, source, layout), Optimization(**config.optimizer.model_dump())
            )
        trained = sum(weight.numel() for weight in module.parameters() if weight.requires_grad)
        epochs = schedule.max_steps * config.batch.size / len(data.train)
        log.info("Training %.1fM parameters on %s, for %.2g epochs", trained / 1e6, layout, epochs)
        fitted = run.fit(
            module,
            batches,
            packing.ValidationBatches(data.heldout, _tokens(config, layout)),
            layout=layout,
            schedule=schedule,
            criteria=Criteria(),
            start=lambda shards: source.fill(
                {n.removeprefix("network."): s for n, s in shards.items()}, config.seed
            ),
        )
        metrics = {"trained_parameters": trained, **data.counts, **fitted.metrics}
        if world.rank() == 0:
            end_of_turn = ChatFormat(source.tokenizer).end_of_turn
            run.export(partial(source.export, fitted.checkpoint, _lora(config), end_of_turn))
            run.finish(metrics)
    return metrics
