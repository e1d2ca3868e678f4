"""Speed and memory of fine-tuning a chat model: HR-tuning beside TRL's SFTTrainer.

    python -m benchmarks.sft [--rounds 5] [overrides of train.py, such as data.path=my.jsonl]

The model is a small Qwen2 with the real one's vocabulary, and random weights. Every step is the same
`batch.size` examples. Each candidate runs its whole trainer in a process of its own, so that its peak memory
is its own, and they take turns at a step, so that a noisy machine slows all alike.
"""

import argparse
import logging
import multiprocessing
import random
import statistics
import sys
import time
from contextlib import ExitStack
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import torch
import transformers

from hrtune.files import read_files
from hrtune.instructions import write_alpaca
from hrtune.module import ChatModule
from hrtune.weights import Pretrained
from rpgcm.encoders import quiet_transformers
from runkit.history import read_history
from runkit.layout import plan_layout
from runkit.machine import keep_freed_memory, peak_bytes
from workbench.cli import load_config
from workbench.hrtune import hrtune, load_conversations, load_data
from workbench.llm_schema import HrtuneConfig

DEFAULTS = ["experiment=hrtune_tiny", "batch.size=16", "data.heldout=0", "optimizer.warmup=0", "logger=csv"]
SHAPE: dict[str, Any] = {"hidden_size": 384, "intermediate_size": 2048, "num_hidden_layers": 8}
SHAPE |= {
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "tie_word_embeddings": True,
    "vocab_size": 152_064,
}
FAST = {"activation_checkpointing": False, "dataloader_pin_memory": False}
# TRL's settings. Its default batch is 8, and it takes the rest of a step by accumulation.
PEERS: dict[str, dict[str, Any]] = {
    "TRL, its defaults": {},
    "TRL, no checkpointing, batches of 1": FAST | {"per_device_train_batch_size": 1},
    "TRL, no checkpointing, batches of 4 by length": FAST
    | {"per_device_train_batch_size": 4, "train_sampling_strategy": "group_by_length"},
    "TRL, no checkpointing, padding-free batches of 4": FAST
    | {"per_device_train_batch_size": 4, "padding_free": True},
}
OURS = "HR-tuning"
WARM_UP = 1


def wait_for_turn(line: Connection, device: torch.device, loss: float | None) -> None:
    """Between two steps. `loss` is the first step's."""
    if device.type == "cuda":
        torch.cuda.synchronize()
    line.send((peak_bytes(device), loss))
    line.recv()


def run_ours(config: HrtuneConfig, line: Connection) -> None:
    begin = ChatModule.on_train_batch_start

    def begin_in_turn(module: ChatModule, batch: Any, index: int) -> None:
        if index % module.trainer.accumulate_grad_batches == 0:
            wait_for_turn(line, module.device, read_history(config.run_dir).get(1, {}).get("train/loss"))
        begin(module, batch, index)

    with patch.object(ChatModule, "on_train_batch_start", begin_in_turn):
        hrtune(config)


def run_trl(config: HrtuneConfig, line: Connection, settings: dict[str, Any]) -> None:
    import datasets
    from trl import SFTConfig, SFTTrainer

    class Turns(transformers.TrainerCallback):
        def on_step_begin(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
            wait_for_turn(line, args.device, state.log_history[0]["loss"] if state.log_history else None)

    if settings:  # the tuned peers get our allocator's settings too
        keep_freed_memory()
    datasets.disable_progress_bars()
    assert config.data.path
    talks = [conversation.messages for conversation in read_files(config.data.path)[1]]
    layout = plan_layout(**config.trainer.placement)
    arguments = SFTConfig(
        output_dir=str(config.run_dir / "trl"),
        gradient_accumulation_steps=config.batch.size // settings.get("per_device_train_batch_size", 8),
        max_steps=config.trainer.max_steps,
        max_length=None,
        learning_rate=config.optimizer.lr,
        bf16=layout.precision == "bf16-mixed",
        fp16=layout.precision == "16-mixed",
        use_cpu=layout.accelerator == "cpu",
        logging_first_step=True,
        disable_tqdm=True,
        report_to="none",
        **settings,
    )
    trainer = SFTTrainer(
        transformers.AutoModelForCausalLM.from_pretrained(config.model.name, dtype=torch.float32),
        arguments,
        train_dataset=datasets.Dataset.from_list([{"prompt": t[:-1], "completion": t[-1:]} for t in talks]),
        callbacks=[Turns()],
    )
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train()


def run(name: str, config: HrtuneConfig, line: Connection) -> None:
    logging.disable(logging.WARNING)
    quiet_transformers()
    run_ours(config, line) if name == OURS else run_trl(config, line, PEERS[name])


def set_up(overrides: list[str], folder: Path) -> tuple[HrtuneConfig, int, int]:
    """The shared model and examples, and a step's tokens and targets."""
    quiet_transformers()
    config = load_config([*DEFAULTS, *overrides])
    if config.batch.size % 8:
        raise SystemExit("batch.size must be a multiple of 8, which is TRL's own batch")
    torch.manual_seed(0)
    transformers.Qwen2ForCausalLM(transformers.Qwen2Config(**SHAPE)).save_pretrained(folder / "model")
    Pretrained(config.model.name).tokenizer.save_pretrained(folder / "model")
    write_alpaca(
        folder / "step.json", random.Random(0).sample(load_conversations(config)[0], config.batch.size)
    )
    places = [
        f"model.name={folder / 'model'}",
        f"data.path={folder / 'step.json'}",
        f"run_dir={folder / 'run'}",
    ]
    config = load_config([*DEFAULTS, *overrides, *places, "data.too_long=error", "trainer.max_steps=1000"])
    examples = load_data(config, Pretrained(config.model.name)).train
    return config, sum(len(e.ids) for e in examples), sum(int(e.targets.sum()) for e in examples)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_intermixed_args()
    context, lines = multiprocessing.get_context("spawn"), {}
    with TemporaryDirectory() as folder, ExitStack() as processes:
        config, tokens, targets = set_up(arguments.overrides, Path(folder))
        for name in (OURS, *PEERS):
            lines[name], theirs = context.Pipe()
            (process := context.Process(target=run, args=(name, config, theirs))).start()
            processes.callback(process.kill)  # before it saves anything, or if another has failed
            theirs.close()
        states = {name: line.recv() for name, line in lines.items()}
        seconds: dict[str, list[float]] = {name: [] for name in lines}
        for _ in range(WARM_UP + arguments.rounds):
            for name, line in lines.items():
                started = time.perf_counter()
                line.send(True)
                states[name] = line.recv()
                seconds[name].append(time.perf_counter() - started)
                print(f"{seconds[name][-1]:6.1f} s  {name}", file=sys.stderr)

    print(f"{tokens:,} tokens and {targets:,} targets a step, on {plan_layout(**config.trainer.placement)}\n")
    print("| | tokens/s | peak GiB | first loss | ours over this (range) |\n|---|---|---|---|---|")
    for name, (peak, loss) in states.items():
        ratios = [theirs / ours for theirs, ours in zip(seconds[name], seconds[OURS], strict=True)][WARM_UP:]
        ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})" * (name != OURS)
        rate = tokens / statistics.median(seconds[name][WARM_UP:])
        print(f"| {name} | {rate:,.0f} | {peak / 2**30:.1f} | {loss:.3f} | {ratio} |")


if __name__ == "__main__":
    main()
