"""One peer of `benchmarks.sft`, which starts it and tells it when to take a step.

LLaMA-Factory's Python runs this file too, so it imports nothing of ours.
"""

import json
import logging
import resource
import sys
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import torch
import transformers


def wait_for_turn(line: Connection, device: torch.device, loss: float | None) -> None:
    """Between two steps. `loss` is the first step's."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    if device.type == "cuda":
        torch.cuda.synchronize()
        peak = torch.cuda.max_memory_reserved(device)
    line.send((peak, loss))
    line.recv()


class Turns(transformers.TrainerCallback):
    def __init__(self, line: Connection) -> None:
        self.line = line

    def on_step_begin(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
        wait_for_turn(self.line, args.device, state.log_history[0]["loss"] if state.log_history else None)


def run_trl(model: str, talks: list[Any], settings: dict[str, Any], turns: Turns) -> None:
    import datasets
    from trl import SFTConfig, SFTTrainer

    SFTTrainer(
        transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32),
        SFTConfig(max_length=None, **settings),
        train_dataset=datasets.Dataset.from_list([{"prompt": t[:-1], "completion": t[-1:]} for t in talks]),
        callbacks=[turns],
    ).train()


def run_llama_factory(model: str, talks: list[Any], settings: dict[str, Any], turns: Turns) -> None:
    """What `llamafactory-cli train` calls. With no template named, it takes the tokenizer's."""
    from llamafactory.train.tuner import run_exp

    folder = Path(settings["output_dir"] + "-data")
    folder.mkdir()
    tags = {"role_tag": "role", "content_tag": "content"}
    tags |= {f"{role}_tag": role for role in ("system", "user", "assistant")}
    described = {"step": {"file_name": "step.json", "formatting": "sharegpt", "tags": tags}}
    (folder / "dataset_info.json").write_text(json.dumps(described))
    (folder / "step.json").write_text(json.dumps([{"conversations": talk} for talk in talks]))
    data = {"dataset": "step", "dataset_dir": str(folder), "cache_dir": str(folder)}
    method = {"stage": "sft", "do_train": True, "finetuning_type": "full"}
    run_exp({"model_name_or_path": model, **data, **method, **settings}, [turns])


def main() -> None:
    logging.disable(logging.WARNING)
    transformers.logging.disable_progress_bar()
    line = Connection(int(sys.argv[1]))
    library, model, talks, settings = line.recv()
    {"TRL": run_trl, "LLaMA-Factory": run_llama_factory}[library](model, talks, settings, Turns(line))


if __name__ == "__main__":
    main()
