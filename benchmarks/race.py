"""Held-out loss against training time, from scratch: our recipes beside transformers' ModernBERT with AdamW.

    python -m benchmarks.race --seconds 600 --scores 20 --ours '' --peer 1e-3 --plot race.png [overrides]
    python -m benchmarks.race --seconds 60 --tune --peer 1e-3 --peer 3e-3 --ours optimizer.muon_lr=2e-3

Each --ours adds one of our models, with some more overrides. Each --peer adds a ModernBERT at that rate,
with our schedule but a longer warm-up.
Loading batches is timed, and so is our start. Scoring is not. Choose settings with --tune, which scores on a
slice of the training split and trains on the rest.
"""

import argparse
import os
import shlex
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from lightning.fabric.utilities import move_data_to_device
from matplotlib.figure import Figure
from torch import Tensor

from benchmarks.equal_time import Candidate, Contest
from benchmarks.modernbert import ModernBert
from rpgcm.hanzi.loans import load_loans
from rpgcm.model.composed.lexicon import load_lexicon
from rpgcm.model.lexicon import Lexicon
from rpgcm.pretrain.corpus import Corpus, prepare_corpus
from rpgcm_cli.config import load_config
from rpgcm_cli.schemas.pretrain import TrainConfig
from rpgcm_cli.training.assembly import Data, build_data, build_model, build_module
from rpgcm_cli.training.plan import corpus_spec, model_config
from rpgcm_cli.training.preparation import prepare_lexicon
from runkit.distributed.machine import keep_freed_memory, pick_accelerator, pick_precision
from runkit.train.module import Optimization

_SLICE_RUN, _SLICE_EVERY = 2000, 50  # --tune holds out one run of characters in so many
_SCORED_AT_ONCE = 64  # rows
_PEER_OVERRIDES = ["loss.loan=0", "loss.cross=0", "masking.word=0"]  # it trains on just what is scored


@dataclass
class Runner:
    candidate: Candidate
    score: Callable[[], float]
    curve: list[tuple[float, float]] = field(default_factory=list)  # seconds and held-out loss


@dataclass
class _Slice:
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def read(self, start: int, stop: int) -> np.ndarray:
        return self.values[start:stop].copy()


class _TuningCorpus(Corpus):
    """Its held-out split is cut from the real training split, in memory."""

    def stream(self, split: Any, category: str) -> Any:
        whole = super().stream("train", category)
        held_out = np.arange(len(whole)) // _SLICE_RUN % _SLICE_EVERY == 7
        return _Slice(whole.read(0, len(whole))[held_out == (split == "heldout")])


def prepare(config: TrainConfig, tune: bool) -> tuple[Corpus, Lexicon, Data]:
    corpus = prepare_corpus(corpus_spec(config))
    lexicon = _load_lexicon(prepare_lexicon(config, corpus))
    corpus = _TuningCorpus(corpus.folder) if tune else corpus
    return corpus, lexicon, build_data(config, corpus, lexicon, load_loans(config.loans.source))


_load_lexicon = cache(load_lexicon)


def held_out_rows(data: Data) -> list[list[Any]]:
    rows = [data.validation.example(index) for index in data.validation.chosen]
    return [rows[start : start + _SCORED_AT_ONCE] for start in range(0, len(rows), _SCORED_AT_ONCE)]


def ours(name: str, config: TrainConfig, tune: bool, device: str) -> Runner:
    corpus, lexicon, data = prepare(config, tune)
    # With an empty cache, and with every thread's time, so that the start is charged in full.
    with TemporaryDirectory() as empty, patch.dict(os.environ, RPGCM_CACHE=empty):
        started = time.process_time()
        module = build_module(config, build_model(config, corpus, lexicon), lexicon).to(device)
        seconds = time.process_time() - started

    def loss(step: int) -> Tensor:
        return module.training_step(move_data_to_device(data.train[step], device), step)

    def score() -> float:
        batches = (move_data_to_device(data.validation.collate(rows), device) for rows in held_out_rows(data))
        return float(torch.cat([module.objective(batch)["character"].losses for batch in batches]).mean())

    return Runner(Candidate(name, module, loss, module.optimization, seconds), score)


def peer(lr: float, config: TrainConfig, tune: bool) -> Runner:
    _, lexicon, data = prepare(config, tune)
    torch.manual_seed(config.seed)
    model = ModernBert(model_config(config, lexicon.sizes), lexicon.vocabulary.num_classes)
    size = config.batch.rows

    def loss(step: int) -> Tensor:
        return model([data.train.sample(step * size + row)[0] for row in range(size)])[0]

    def score() -> float:
        means, counts = zip(*map(model, held_out_rows(data)), strict=True)
        return float(np.average([float(mean) for mean in means], weights=counts))

    optimization = replace(Optimization(**config.optimizer.model_dump()), name="adamw", lr=lr, warmup=0.05)
    return Runner(Candidate(f"ModernBERT, AdamW at {lr:g}", model, loss, optimization), score)


def seconds_to(loss: float, curve: list[tuple[float, float]]) -> float | None:
    """The time of the first score that is as low. The curve crossed it at some time before."""
    return next((seconds for seconds, found in curve if found <= loss), None)


def report(runners: list[Runner], target: float | None) -> None:
    print("| | steps | held-out loss | seconds to the best peer's last loss, at most |\n|---|---|---|---|")
    for runner in runners:
        seconds = None if target is None else seconds_to(target, runner.curve)
        reached = "" if seconds is None else f"{seconds:.0f}"
        print(
            f"| {runner.candidate.name} | {runner.candidate.steps} | {runner.curve[-1][1]:.3f} | {reached} |"
        )


def plot(runners: list[Runner], file: Path) -> None:
    figure = Figure(figsize=(6, 3.5), layout="constrained")
    axes = figure.add_subplot(xlabel="seconds of training", ylabel="held-out loss")
    for runner in runners:
        axes.plot(*zip(*runner.curve, strict=True), marker=".", label=runner.candidate.name)
    axes.set_xlim(left=0)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(file, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seconds", type=float, required=True, help="for each model")
    parser.add_argument(
        "--ours", action="append", metavar="OVERRIDES", help="with no --peer, the default is ''"
    )
    parser.add_argument("--peer", action="append", type=float, default=[], metavar="RATE")
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--scores", type=int, default=1, help="how many times each model is scored")
    parser.add_argument("--plot", type=Path)
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_intermixed_args()
    keep_freed_memory()
    torch.set_flush_denormal(True)  # they can slow a peer at a high rate
    shared = ["experiment=rpgcm_tiny", *arguments.overrides, "batch.micro_rows=null"]
    trainer = load_config(shared).trainer
    device = pick_accelerator(trainer.accelerator)

    peers = [peer(lr, load_config([*shared, *_PEER_OVERRIDES]), arguments.tune) for lr in arguments.peer]
    runners = [
        ours(f"RPGCM {words}".strip(), load_config([*shared, *shlex.split(words)]), arguments.tune, device)
        for words in arguments.ours or ([] if peers else [""])
    ] + peers
    candidates = [runner.candidate for runner in runners]
    contest = Contest(candidates, arguments.seconds, device, pick_precision(trainer.precision, device))
    for part in range(1, arguments.scores + 1):
        contest.train(until=arguments.seconds * part / arguments.scores)
        for runner in runners:
            runner.candidate.module.eval()
            with torch.no_grad(), contest.autocast():
                runner.curve.append((runner.candidate.seconds, runner.score()))
            print(f"{runner.candidate.name}: {runner.curve[-1][1]:.3f}", file=sys.stderr, flush=True)
    report(runners, min((runner.curve[-1][1] for runner in peers), default=None))
    if arguments.plot:
        plot(runners, arguments.plot)


if __name__ == "__main__":
    main()
