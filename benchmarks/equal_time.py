"""Train several models for the same time each. They take turns, so that a busy machine slows all alike."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from runkit.distributed.machine import DTYPES
from runkit.train.module import Optimization, TrainingModule

log = logging.getLogger(__name__)
_SCHEDULE_STEPS = 1000
_TURN_SECONDS = 1.0  # long enough for a small model to have the caches to itself


@dataclass(eq=False)
class Candidate:
    name: str
    module: nn.Module
    loss: Callable[[int], Tensor]  # of the batch with this number
    optimization: Optimization
    seconds: float = 0  # so far, with whatever its start took
    steps: int = 0


class Contest:
    """Each candidate's rate follows its schedule by time, and ends at `seconds`."""

    def __init__(
        self, candidates: Sequence[Candidate], seconds: float, device: str = "cpu", precision: str = "32-true"
    ) -> None:
        self.candidates, self.seconds = candidates, seconds
        self.device, self.precision = device, precision
        self.optimizers = {candidate: self._optimizer(candidate) for candidate in candidates}

    def train(self, until: float) -> None:
        """Until each has had this many seconds."""
        while (candidate := min(self.candidates, key=lambda c: c.seconds)).seconds < until:
            end = min(candidate.seconds + _TURN_SECONDS, until)
            candidate.module.train()
            while candidate.seconds < end:
                self._step(candidate)
        log.info("After %.0f s: %s steps", until, ", ".join(str(c.steps) for c in self.candidates))

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device, DTYPES[self.precision], enabled=self.precision != "32-true")

    def _optimizer(self, candidate: Candidate) -> torch.optim.Optimizer:
        module = candidate.module
        if not isinstance(module, TrainingModule):  # a peer gets the same groups of weights as ours
            module = TrainingModule(candidate.optimization)
            module.add_module("peer", candidate.module)
        return module.to(self.device).make_optimizer(self.precision)

    def _step(self, candidate: Candidate) -> None:
        started, optimizer, settings = self._now(), self.optimizers[candidate], candidate.optimization
        factor = settings.lr_factor(int(_SCHEDULE_STEPS * candidate.seconds / self.seconds), _SCHEDULE_STEPS)
        for group in optimizer.param_groups:
            group["lr"] = group["peak_lr"] * factor
        with self.autocast():
            loss = candidate.loss(candidate.steps)
        loss.backward()
        nn.utils.clip_grad_norm_(candidate.module.parameters(), settings.clip or torch.inf, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        candidate.steps += 1
        candidate.seconds += self._now() - started

    def _now(self) -> float:
        """On a CPU, the time of the threads that work, so that other programs do not count."""
        if self.device == "cpu":
            return time.process_time() / torch.get_num_threads()
        torch.cuda.synchronize()
        return time.perf_counter()
