"""Train RPGCM and its peers on the same masked rows, for the same CPU time."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.woodblock.peers import masked_loss, token_ids
from rpgcm.pretrain.batch import Batch
from rpgcm.pretrain.datasets import TrainingBatches
from rpgcm.tokenization import Vocabulary
from runkit.train.module import Optimization

log = logging.getLogger(__name__)
_SCHEDULE_STEPS = 1000


@dataclass
class Candidate:
    name: str
    module: nn.Module
    batches: TrainingBatches
    loss: Callable[[Batch], Tensor]
    seconds: float = 0
    steps: int = 0


def peer(
    name: str, model: Any, tokenizer: Any, batches: TrainingBatches, vocabulary: Vocabulary
) -> Candidate:
    """`batches` must hold masked characters alone."""
    theirs = torch.tensor(token_ids(tokenizer, vocabulary.tokens))

    def loss(batch: Batch) -> Tensor:
        rows = list(theirs[batch.packed.inputs[: batch.positions, 0]].split(batch.packed.lengths[:-1]))
        return masked_loss(model, rows, theirs[batch.labels["character"]], tokenizer.mask_token_id)

    return Candidate(name, model, batches, loss)


def train(candidates: list[Candidate], settings: Optimization, seconds: float) -> None:
    """The one that has had the least time goes next, so a machine that is busy at times slows all alike."""
    optimizers = {}
    for candidate in candidates:
        weights = [weight for weight in candidate.module.train().parameters() if weight.requires_grad]
        groups = [
            {"params": [w for w in weights if w.dim() > 1], "weight_decay": settings.weight_decay},
            {"params": [w for w in weights if w.dim() == 1], "weight_decay": 0.0},
        ]
        optimizers[candidate.name] = torch.optim.AdamW(groups, betas=settings.betas, fused=True)
    while (candidate := min(candidates, key=lambda c: c.seconds)).seconds < seconds:
        start, optimizer = time.process_time(), optimizers[candidate.name]
        elapsed = int(_SCHEDULE_STEPS * candidate.seconds / seconds)
        for group in optimizer.param_groups:
            group["lr"] = settings.lr * settings.lr_factor(elapsed, _SCHEDULE_STEPS)
        with torch.autocast("cpu", torch.bfloat16):
            loss = candidate.loss(candidate.batches[candidate.steps])
        loss.backward()
        nn.utils.clip_grad_norm_(candidate.module.parameters(), settings.clip)
        optimizer.step()
        optimizer.zero_grad()
        candidate.steps += 1
        candidate.seconds += time.process_time() - start
        if candidate.steps % 50 == 0:
            log.info("%s: step %d after %.0f s", candidate.name, candidate.steps, candidate.seconds)
