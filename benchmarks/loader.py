"""Speed of the pretraining loader: what one worker makes, and how long training waits for it.

    python -m benchmarks.loader [--rounds 4] [overrides of train.py, such as batch.rows=32]

A worker reads, masks, adds loans, collates and sends its batches to a process that only takes them. The wait
is that of the real trainer, with random weights: the share of each micro-batch's time spent in the loader.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count, islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from torch.utils.data.dataloader import DataLoader, _BaseDataLoaderIter

from benchmarks.base import prepare
from benchmarks.turns import spread
from rpgcm.hanzi.loans import load_loans
from rpgcm.model.lexicon import Lexicon
from rpgcm.pretrain.corpus import Corpus
from rpgcm.pretrain.datasets import TrainingBatches
from rpgcm_cli.schemas.pretrain import TrainConfig
from rpgcm_cli.training.assembly import build_data, build_model, build_module
from rpgcm_cli.training.schedule import build_schedule
from runkit.distributed.layout import plan_layout
from runkit.distributed.machine import keep_freed_memory
from runkit.metrics.results import markdown
from runkit.train.fit import fit

LENGTHS = (512, 2048)
WORKERS = (0, 2)
ROWS = 16  # in each batch of the lone worker, as in rpgcm_base's
BATCHES = 100  # in each of its rounds
WARM_UP = 2  # fetches: Lightning starts with one in hand, and the first step plans its kernels


class Enough(Exception):
    """Ends a run before it saves anything."""


def with_batch(config: TrainConfig, **settings: int) -> TrainConfig:
    return config.model_copy(update={"batch": config.batch.model_copy(update=settings)})


def training_batches(config: TrainConfig, corpus: Corpus, lexicon: Lexicon) -> TrainingBatches:
    return build_data(config, corpus, lexicon, load_loans(config.loans.source)).train


def worker_rates(batches: TrainingBatches) -> Iterator[float]:
    """Positions a second, round after round."""
    loader = iter(DataLoader(batches, batch_size=None, sampler=count(), num_workers=1))
    next(loader)
    while True:
        started = time.perf_counter()
        positions = sum(batch.positions for batch in islice(loader, BATCHES))
        yield positions / (time.perf_counter() - started)


def waits(config: TrainConfig, corpus: Corpus, lexicon: Lexicon, rounds: int) -> list[tuple[float, float]]:
    """For each micro-batch, the seconds spent in the loader, and in all."""
    fetch = _BaseDataLoaderIter.__next__
    fetches: list[tuple[float, float]] = []

    def timed_fetch(loader: Any) -> Any:
        started = time.perf_counter()
        batch = fetch(loader)
        fetches.append((started, time.perf_counter()))
        if len(fetches) > WARM_UP + rounds:
            raise Enough
        return batch

    module = build_module(config, build_model(config, corpus, lexicon, load_weights=False), lexicon)
    with (
        TemporaryDirectory() as folder,
        patch.object(_BaseDataLoaderIter, "__next__", timed_fetch),
        suppress(Enough),
    ):
        fit(
            module,
            training_batches(config, corpus, lexicon),
            [],
            layout=plan_layout(**config.trainer.placement),
            schedule=build_schedule(config, config.batch.accumulation(1)),
            run_dir=Path(folder),
        )
    return [(end - start, later - start) for (start, end), (later, _) in pairwise(fetches[WARM_UP:])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=4)
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_intermixed_args()
    config, corpus, lexicon = prepare(["trainer.devices=1", *arguments.overrides])
    keep_freed_memory()

    table = []
    for length in LENGTHS:
        sized = with_batch(config, length=length, rows=ROWS, micro_rows=ROWS)
        rates = list(islice(worker_rates(training_batches(sized, corpus, lexicon)), arguments.rounds))
        table.append([f"{ROWS} rows of {length:,}", spread(rates, ",.0f")])
    print(markdown(["", "one worker's positions/s (range)"], table), flush=True)

    table = []
    for workers in WORKERS:
        times = waits(with_batch(config, workers=workers), corpus, lexicon, arguments.rounds)
        shares = [waited / whole for waited, whole in times]
        table.append([str(workers), spread([whole for _, whole in times]), spread(shares, ".2%")])
    layout = plan_layout(**config.trainer.placement)
    print(f"{config.batch.rows_at_once} rows of {config.batch.length:,}, on {layout}\n")
    print(markdown(["workers", "seconds a batch (range)", "waiting for data (range)"], table))


if __name__ == "__main__":
    main()
