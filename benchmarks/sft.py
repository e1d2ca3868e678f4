"""Speed and memory of fine-tuning a chat model: HR-tuning beside TRL's SFTTrainer and LLaMA-Factory.

    python -m benchmarks.sft [--peers trl,trl-1] [overrides of train.py, such as data.path=my.jsonl]
    python -m venv lf && lf/bin/pip install llamafactory    # it needs an older transformers than ours
    python -m benchmarks.sft --peers lf,lf-1 --llama-factory lf/bin/python

The model is a small Qwen2 with the real one's vocabulary, and random weights. Every step is the same
`batch.size` examples, so the first losses agree if each example has one reply. Each candidate runs its whole
trainer in a process of its own, of 3 to 6 GiB, so that its peak memory is its own. They take turns at a step.
"""

import argparse
import logging
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
import transformers

from benchmarks import sft_peers
from benchmarks.sft_peers import wait_for_turn
from benchmarks.turns import ratio, take_turns
from hrtune.files import read_files
from hrtune.instructions import write_alpaca
from hrtune.module import ChatModule
from hrtune.weights import Pretrained
from rpgcm.encoders import quiet_transformers
from rpgcm_cli.config import load_config
from rpgcm_cli.schemas.hrtune import HrtuneConfig
from rpgcm_cli.training.chat_data import load_conversations, load_data
from rpgcm_cli.training.hrtune import hrtune
from runkit.distributed.layout import plan_layout
from runkit.history import read_history
from runkit.metrics.results import markdown

DEFAULTS = ["experiment=hrtune_tiny", "batch.size=16", "data.heldout=0", "optimizer.warmup=0", "logger=csv"]
SHAPE: dict[str, Any] = {"hidden_size": 384, "intermediate_size": 2048, "num_hidden_layers": 8}
SHAPE |= {
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "tie_word_embeddings": True,
    "vocab_size": 152_064,
}
# The peers would also train on the line break after the end-of-turn token.
END_AT_THE_REPLY = (
    "{% set text %}TEMPLATE{% endset %}{{ text.rstrip() if messages[-1].role == 'assistant' else text }}"
)
# What `keep_freed_memory` does for us. The tuned peers get it too.
ALLOCATOR = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1)}
OURS = "HR-tuning"


class Peer(NamedTuple):
    library: str
    label: str
    settings: dict[str, Any]


TRL, FACTORY = "TRL", "LLaMA-Factory"
NO_CHECKPOINTING = {
    TRL: {"activation_checkpointing": False},
    FACTORY: {"disable_gradient_checkpointing": True},
}
BY_LENGTH = {"train_sampling_strategy": "group_by_length"}


def tuned(library: str, label: str, batch: int, **settings: Any) -> Peer:
    settings |= NO_CHECKPOINTING[library] | {"per_device_train_batch_size": batch}
    return Peer(library, f"no checkpointing, {label}", settings)


PEERS = {
    "trl": Peer(TRL, "its defaults", {}),
    "trl-1": tuned(TRL, "batches of 1", 1),
    "trl-4": tuned(TRL, "batches of 4 by length", 4, **BY_LENGTH),
    "trl-packed": tuned(TRL, "padding-free batches of 4", 4, padding_free=True),
    "lf": Peer(FACTORY, "its defaults", {}),
    "lf-1": tuned(FACTORY, "batches of 1", 1),
    "lf-4": tuned(FACTORY, "batches of 4 by length", 4, **BY_LENGTH),
    "lf-packed": tuned(FACTORY, "a step packed into one row", 1, neat_packing=True),
}


def run_ours(config: HrtuneConfig, line: Connection) -> None:
    logging.disable(logging.WARNING)
    quiet_transformers()
    begin = ChatModule.on_train_batch_start

    def begin_in_turn(module: ChatModule, batch: Any, index: int) -> None:
        if index % module.trainer.accumulate_grad_batches == 0:
            wait_for_turn(line, module.device, read_history(config.run_dir).get(1, {}).get("train/loss"))
        begin(module, batch, index)

    with patch.object(ChatModule, "on_train_batch_start", begin_in_turn):
        hrtune(config)


def peer_settings(name: str, config: HrtuneConfig, tokens: int) -> dict[str, Any]:
    """Both libraries' default batch is 8. They take the rest of a step by accumulation."""
    peer, layout = PEERS[name], plan_layout(**config.trainer.placement)
    settings = peer.settings | {
        "output_dir": str(config.run_dir.with_name(name)),
        "gradient_accumulation_steps": config.batch.size
        // peer.settings.get("per_device_train_batch_size", 8),
        "max_steps": config.trainer.max_steps,
        "learning_rate": config.optimizer.lr,
        "bf16": layout.precision == "bf16-mixed",
        "fp16": layout.precision == "16-mixed",
        "use_cpu": layout.accelerator == "cpu",
        "logging_first_step": True,
        "disable_tqdm": True,
        "report_to": "none",
    }
    if peer.library == FACTORY:
        # This cuts nothing. A packed row is padded to it, and fails unless it is a multiple of 8.
        settings["cutoff_len"] = (tokens // 8 + 1) * 8
    return settings


def start_peer(peer: Peer, python: str, line: Connection) -> subprocess.Popen[bytes]:
    variables = {"HF_DATASETS_DISABLE_PROGRESS_BARS": "1"} | (ALLOCATOR if peer.settings else {})
    return subprocess.Popen(
        [python, "-P", sft_peers.__file__, str(line.fileno())],
        pass_fds=[line.fileno()],
        env={**os.environ, **variables},
        stdout=subprocess.DEVNULL,
    )


def set_up(overrides: list[str], folder: Path) -> tuple[HrtuneConfig, int, int]:
    """The shared model and examples, and a step's tokens and targets."""
    quiet_transformers()
    config = load_config([*DEFAULTS, *overrides])
    if config.batch.size % 8:
        raise SystemExit("batch.size must be a multiple of 8, which is the peers' own batch")
    torch.manual_seed(0)
    transformers.Qwen2ForCausalLM(transformers.Qwen2Config(**SHAPE)).save_pretrained(folder / "model")
    tokenizer = Pretrained(config.model.name).tokenizer
    tokenizer.chat_template = END_AT_THE_REPLY.replace("TEMPLATE", tokenizer.get_chat_template())
    tokenizer.save_pretrained(folder / "model")
    write_alpaca(
        folder / "step.json", random.Random(0).sample(load_conversations(config).train, config.batch.size)
    )
    places = [
        f"model.name={folder / 'model'}",
        f"data.path={folder / 'step.json'}",
        f"run_dir={folder / 'run'}",
    ]
    config = load_config([*DEFAULTS, *overrides, *places, "data.too_long=error", "trainer.max_steps=1000"])
    examples = load_data(config, Pretrained(config.model.name)).train
    return config, sum(len(e.ids) for e in examples), sum(int(e.targets.sum()) for e in examples)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument(
        "--peers", type=lambda names: names.split(","), default="trl,trl-packed", help=",".join(PEERS)
    )
    parser.add_argument("--llama-factory", metavar="PYTHON", help="the Python of a venv that has it")
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_intermixed_args()
    for name in arguments.peers:
        if name not in PEERS:
            parser.error(f"--peers: {name} is not one of {', '.join(PEERS)}")
        if PEERS[name].library == FACTORY and not arguments.llama_factory:
            parser.error(f"--peers: {name} needs --llama-factory")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    pythons = {TRL: sys.executable, FACTORY: arguments.llama_factory}
    context, states = multiprocessing.get_context("spawn"), {}
    lines: dict[str, Connection] = {}

    def wait(label: str) -> None:
        try:
            states[label] = lines[label].recv()
        except (EOFError, ConnectionResetError):
            sys.exit(f"{label} has stopped. If it gave no reason, it ran out of memory: name fewer --peers")

    def step(label: str) -> None:
        lines[label].send(True)
        wait(label)

    # The processes are killed before they save anything, or if another has failed.
    with TemporaryDirectory() as folder, ExitStack() as processes:
        config, tokens, targets = set_up(arguments.overrides, Path(folder))
        talks = [conversation.messages for conversation in read_files([Path(folder, "step.json")])[1]]
        lines[OURS], theirs = context.Pipe()
        (ours := context.Process(target=run_ours, args=(config, theirs))).start()
        processes.callback(ours.kill)
        theirs.close()
        for name in dict.fromkeys(arguments.peers):
            peer = PEERS[name]
            line, theirs = context.Pipe()
            processes.callback(start_peer(peer, pythons[peer.library], theirs).kill)
            theirs.close()
            line.send((peer.library, config.model.name, talks, peer_settings(name, config, tokens)))
            lines[f"{peer.library}, {peer.label}"] = line
        for label in lines:
            wait(label)
        seconds = take_turns({label: partial(step, label) for label in lines}, arguments.rounds, warm_up=1)

    table = [
        [
            label,
            f"{tokens / statistics.median(seconds[label]):,.0f}",
            f"{peak / 2**30:.1f}",
            f"{loss:.4f}",
            "" if label == OURS else ratio(seconds[label], seconds[OURS]),
        ]
        for label, (peak, loss) in states.items()
    ]
    print(f"{tokens:,} tokens and {targets:,} targets a step, on {plan_layout(**config.trainer.placement)}\n")
    print(markdown(["", "tokens/s", "peak GiB", "first loss", "ours over this (range)"], table))


if __name__ == "__main__":
    main()
