"""A sampled softmax: the classes that one training step scores.

For a small model, a head over every character costs more than all the layers. Frequent classes are always
scored, and a rare one now and then, standing for the others that are as rare.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rpgcm.tokenization.vocabulary import PAD

_POWER = 0.75  # a class's chance follows this power of its count, so that rare ones come up more often
_NEVER = -1e4  # added to a logit: minus infinity, but safe in 16 bits


@dataclass
class ClassSample:
    """Column 0 is spare: it takes the target of a row whose target was not drawn."""

    classes: Tensor  # [C], rising
    corrections: Tensor  # [all classes]: minus the log of each one's chance

    def with_targets(self, logits: Tensor, targets: Tensor, target_logits: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [n, C] of which class is the target, given that it is one of these, and its column [n].

        The target's logit is corrected too. Otherwise a rare class, seldom drawn as a wrong answer, would be
        learned as likelier than it is.
        """
        columns = torch.searchsorted(self.classes, targets).clamp(max=len(self.classes) - 1)
        columns = columns.masked_fill(self.classes[columns] != targets, 0)
        logits = logits[: len(targets)].float() + self.corrections[self.classes]
        right = target_logits.float() + self.corrections[targets]
        return logits.scatter_(1, columns[:, None], right[:, None]), columns


class ClassSampler:
    """Draws `size` of the classes that occur `counts` times. A draw depends only on the seed and the step."""

    def __init__(self, counts: np.ndarray, size: int, seed: int) -> None:
        self.size, self.seed = size, seed
        weights = (counts + 0.5) ** _POWER
        weights[PAD] = 0
        # The k heaviest are certain, for the first k that leaves none of the others a chance above 1.
        falling = np.sort(weights)[::-1]
        scales = (size - 1 - np.arange(size - 1)) / falling[::-1].cumsum()[::-1][: size - 1]
        self.chances = np.minimum(weights * scales[np.argmax(scales * falling[: size - 1] <= 1)], 1)
        self.corrections = -torch.from_numpy(self.chances).log().float()
        self.corrections[PAD] = _NEVER

    def __call__(self, step: int) -> ClassSample:
        """Evenly spaced points on the line of shuffled chances, which hit no class twice."""
        rng = np.random.default_rng([self.seed, step, self.size])
        order = rng.permutation(len(self.chances))
        points = np.arange(self.size - 1) + rng.uniform(1e-6, 1 - 1e-6)
        classes = np.unique(order[np.searchsorted(self.chances[order].cumsum(), points)])
        return ClassSample(torch.from_numpy(np.append(PAD, classes)), self.corrections)
