"""A module of 16 weights, for testing runkit. It is importable, so that other processes can train it."""

import signal
from dataclasses import replace

import torch

from runkit.distributed.layout import Layout
from runkit.train.fit import Schedule, fit
from runkit.train.module import Optimization, TrainingModule

SCHEDULE = Schedule(max_steps=8, accumulation=2, log_every=3, validate_every=4, checkpoint_every=2)
VALIDATION = [torch.tensor([1.0, 2.0, 3.0]), torch.tensor([10.0]), torch.tensor([4.0])]


class Killed(Exception):
    pass


class Indices(torch.utils.data.Dataset):
    def __getitem__(self, index):
        return index


class Line(TrainingModule):
    """The arguments name the micro-batch at which each thing happens."""

    def __init__(self, fail_at=None, broken_from=None, signal_at=None, number=signal.SIGTERM, lr=0.1):
        super().__init__(Optimization(lr=lr))
        self.weight = torch.nn.Parameter(torch.ones(16))
        self.fail_at, self.broken_from, self.signal_at, self.number = fail_at, broken_from, signal_at, number
        self.seen, self.validated = [], []

    def training_step(self, index, _):
        if index == self.fail_at:
            raise Killed
        if index == self.signal_at:
            signal.raise_signal(self.number)
        self.seen.append(index)
        loss = (torch.nn.functional.dropout(self.weight, 0.5) - index).square().mean()
        loss = loss * (torch.nan if self.broken_from is not None and index >= self.broken_from else 1)
        self.meters.add("train/loss", loss)
        return loss

    def validation_step(self, values, _):
        self.validated.append(self.global_step)
        self.meters.add("val/mean", values, counted_as="val/n")


def train(module, run_dir, layout=None, validation=VALIDATION, criteria=None, **changes):
    schedule = replace(SCHEDULE, **changes)
    return fit(
        module,
        Indices(),
        validation,
        layout=layout or Layout(),
        schedule=schedule,
        run_dir=run_dir,
        criteria=criteria,
    )
