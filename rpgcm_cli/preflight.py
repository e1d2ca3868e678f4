"""What can be found wrong with a run in an instant, before the seconds that importing torch takes."""

import importlib.util
import re
from functools import cache
from pathlib import Path
from typing import Any

from rpgcm_cli.schemas.common import validate
from rpgcm_cli.schemas.pretrain import TrainConfig
from runkit.errors import UserError, import_extra


def preflight(config: Any) -> None:
    """The run checks all this again where it needs it, since it can be started without the command line."""
    if isinstance(config, TrainConfig):
        _check_pretraining(config)
    elif config.recipe != "app":
        _check_paths(config)
    if trainer := getattr(config, "trainer", None):
        _check_batch(config, (trainer.devices or 1) * (trainer.nodes or 1))
    if not (config.dry_run or hasattr(config, "job")):
        _check_extras(config)


def _check_pretraining(config: TrainConfig) -> None:
    model = config.model
    if model.hidden_size % (2 * model.num_attention_heads):
        raise UserError("model: hidden_size must be an even multiple of num_attention_heads")
    corpus = validate(_corpus_schema(), config.data, "data")
    for source in () if corpus.prepared else corpus.active_sources.values():
        if source.path and not source.path.exists():
            raise UserError(f"{source.path}: no such file or folder")


@cache
def _corpus_schema() -> Any:
    """From its file alone: importing the package would register the Auto classes, and so import torch."""
    file = Path(__file__).parents[1] / "rpgcm/pretrain/corpus/spec.py"
    spec = importlib.util.spec_from_file_location("corpus_spec", file)
    assert spec and spec.loader
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.CorpusSpec


def _check_paths(config: Any) -> None:
    for key in ("path", "test"):
        path = getattr(config.data, key, None)
        if path and not path.exists() and path != Path("tiny"):  # the questions that come with the package
            raise UserError(f"data.{key}={path}: no such file or folder")
    llm = getattr(config, "llm", None)
    if llm and (llm.base_url or config.dry_run):
        return
    name = llm.model if llm else config.model.name if hasattr(config, "model") else ""
    # A hub id has at most one slash, and starts with no dot, slash or tilde.
    if re.match(r"[./~]|.*/.*/", name) and not Path(name).expanduser().exists():
        raise UserError(f"{name}: no such model folder")


def _check_batch(config: Any, ranks: int) -> None:
    """For the devices that were asked for. Those that a launcher or the machine decides come later."""
    if config.recipe == "pretrain":
        config.batch.on(ranks)
    elif config.recipe != "hrtune" and config.batch.size % ranks:
        raise UserError(f"batch.size={config.batch.size} must be a multiple of the number of ranks, {ranks}")


def _check_extras(config: Any) -> None:
    """DeepSpeed would otherwise be missed only once the corpus had been prepared."""
    wanted = {
        ("deepspeed", "deepspeed"): hasattr(config, "trainer") and config.trainer.strategy.startswith("zero"),
        ("peft", "lora"): hasattr(config, "lora") and config.lora.rank,
        ("faiss", "virtual"): config.recipe == "ask"
        and getattr(config.solver, "evidence", None) == "nearest",
        ("openai", "llm"): getattr(config, "llm", None) and config.llm.base_url,
    }
    for (module, extra), needed in wanted.items():
        if needed and importlib.util.find_spec(module) is None:
            import_extra(module, extra)
