"""Pretraining speed at base size: RPGCM beside its naive reading and plain BERTs.

    python -m benchmarks.pretrain [--rounds 8] [overrides of train.py, such as batch.length=2048]

The candidates take turns, one optimizer step each on the same text, so that a noisy machine slows all alike.
Masking and collating are not timed, since loader processes do them ahead.
"""

import argparse
import statistics
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import torch
import transformers
from lightning.fabric.utilities import move_data_to_device
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.base import DEFAULTS, prepare, texts
from benchmarks.naive import NaiveObjective
from benchmarks.turns import ratio, spread, take_turns
from rpgcm.hanzi.loans import load_loans
from rpgcm.pretrain.costs import training_flops
from rpgcm.pretrain.objective import PieceObjective
from rpgcm_cli.config import load_config
from rpgcm_cli.training.assembly import build_data, build_model, build_module
from runkit.distributed.machine import DTYPES, keep_freed_memory, peak_flops, pick_accelerator, pick_precision

WARM_UP = 2  # the heap grows until the optimizer has its state and a second step has run beside it


@dataclass
class Step:
    loss: Callable[[], Tensor]
    positions: int  # real ones, that the layers work on
    characters: int
    flops: int | None = None


Candidate = tuple[nn.Module, list[Step]]


def ours(overrides: list[str], device: str, steps: int, naive: bool = False) -> Candidate:
    config, corpus, lexicon = prepare(overrides)
    batches = build_data(config, corpus, lexicon, load_loans(config.loans.source)).train
    model = build_model(config, corpus, lexicon)
    module = build_module(config, model, lexicon)
    if naive:
        module.add_module("objective", NaiveObjective(cast(PieceObjective, module.objective)))

    def step(index: int) -> Step:
        batch = move_data_to_device(batches[index], device)
        loss, lengths = (
            partial(module.training_step, batch, index),
            batch.layer_lengths,
        )
        return Step(
            loss,
            sum(lengths),
            batch.characters,
            training_flops(model.config, lexicon.vocabulary.num_classes, batch),
        )

    return module.to(device), [*map(step, range(steps))]


def bert(overrides: list[str], device: str, steps: int, sparse: bool) -> Candidate:
    """transformers' BERT as run_mlm.py trains it: documents joined into full rows, and the stock collator."""
    config, corpus, _ = prepare(overrides)
    size = config.batch.rows_at_once
    tokenizer = transformers.AutoTokenizer.from_pretrained(config.model.backbone)
    model: Any = transformers.BertForMaskedLM.from_pretrained(
        config.model.backbone,
        use_kernels=False,  # on a GPU, it would fetch its GELU from the hub
        hidden_dropout_prob=config.model.hidden_dropout_prob,
        attention_probs_dropout_prob=config.model.attention_probs_dropout_prob,
        max_position_embeddings=config.batch.length,
        ignore_mismatched_sizes=True,
    )
    collator = transformers.DataCollatorForLanguageModeling(tokenizer)
    tokenized = tokenizer(texts(config, corpus, steps * size))["input_ids"]
    width = min(config.batch.length, *map(len, tokenized))  # the script's rows are all one length

    def step(index: int) -> Step:
        batch = collator([{"input_ids": row[:width]} for row in tokenized[index * size : (index + 1) * size]])
        ids, labels = batch["input_ids"].to(device), batch["labels"].to(device)
        masked = (labels.flatten() != -100).nonzero()[:, 0]

        def loss() -> Tensor:
            if not sparse:
                return model(ids, labels=labels).loss
            hidden = model.bert(ids).last_hidden_state.flatten(0, 1)
            return F.cross_entropy(model.cls(hidden[masked]), labels.flatten()[masked])

        return Step(loss, size * width, size * (width - 2))

    return model.to(device).train(), [*map(step, range(steps))]


# name -> its overrides, and what builds it
CANDIDATES: dict[str, tuple[list[str], Callable[[list[str], str, int], Candidate]]] = {
    "rpgcm": ([], ours),
    "unpooled": (["ablation=full"], ours),
    "naive": (["ablation=full"], partial(ours, naive=True)),
    "sparse_bert": ([], partial(bert, sparse=True)),
    "stock_bert": ([], partial(bert, sparse=False)),
    "character_bert": (["ablation=character_bert"], ours),
}


def training(
    model: nn.Module, steps: list[Step], device: str, dtype: torch.dtype, name: str
) -> Iterator[None]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5, fused=True)
    for step in steps:
        # cuDNN's attention plans anew for every shape, which suits only the candidates that have one.
        torch.backends.cuda.enable_cudnn_sdp(name in ("sparse_bert", "stock_bert"))
        with torch.autocast(device, dtype, enabled=dtype != torch.float32):
            loss = step.loss()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        loss.item()  # waits for a GPU
        yield


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("--skip", action="append", default=[], choices=[*CANDIDATES][1:])
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_intermixed_args()
    keep_freed_memory()  # the peers get this too
    config = load_config([*DEFAULTS, *arguments.overrides])
    device = pick_accelerator(config.trainer.accelerator)
    precision = pick_precision(config.trainer.precision, device)

    timed, calls = {}, {}
    for name, (overrides, build) in CANDIDATES.items():
        if name not in arguments.skip:
            model, steps = build([*arguments.overrides, *overrides], device, WARM_UP + arguments.rounds)
            timed[name] = steps[WARM_UP:]
            calls[name] = training(model, steps, device, DTYPES[precision], name).__next__
    seconds = take_turns(calls, arguments.rounds, WARM_UP)

    def rates(name: str, unit: str) -> list[float]:
        return [getattr(step, unit) / took for step, took in zip(timed[name], seconds[name], strict=True)]

    # The best of many tries, since a low one would flatter every candidate.
    peak = max(peak_flops.__wrapped__(torch.device(device), precision) for _ in range(50))
    shape = config.batch
    print(
        f"{device}, {precision}, peak {peak / 1e9:,.0f} GFLOPS; {shape.rows_at_once} rows of {shape.length}"
    )
    print("| | positions/s | characters/s | rpgcm over this, in positions | in characters | % of the peak |")
    print("|---|---|---|---|---|---|")
    for name, steps in timed.items():
        units = ("positions", "characters")
        cells = [f"{statistics.median(rates(name, unit)):,.0f}" for unit in units]
        cells += ["" if name == "rpgcm" else ratio(rates("rpgcm", unit), rates(name, unit)) for unit in units]
        cells += [spread([100 * x / peak for x in rates(name, "flops")], ".0f") if steps[0].flops else ""]
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
