"""How alike two characters are in look, strokes and sound. It finds both unlisted variants and loans.

Shapes: N characters that are asked about, C candidates, F measures.
"""

from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import torch
from lightning_utilities import apply_to_collection
from torch import Tensor
from torch.nn import functional as F

from rpgcm.hanzi.readings import MAX_READINGS

MEASURES = (
    "look",
    "look, squared",
    "runs of strokes in common",
    "the same, squared",
    "share of the shorter one's runs that the other has",
    "difference in strokes",
    "same commonest reading",
    "a reading in common",
    "the same, tone aside",
    "a final in common",
    "an initial in common",
)
_LOOK, _SOUND = slice(0, 2), slice(6, None)  # of `MEASURES`
MAX_STROKES = 40
_RUNS = (2, 3, 4)  # lengths of the runs of strokes that are compared
_BUCKETS = 509  # runs are hashed into this many
_SYMBOLS = 128  # more than there are initials, finals and tones


class Traits(NamedTuple):
    """What is compared, by token. Row 0 of `images` is blank, and row 0 of `slots` is empty."""

    glyph_ids: Tensor  # [tokens]
    reading_ids: Tensor  # [tokens]
    strokes: Tensor  # [tokens, MAX_STROKES]: 1 to 26, then zeros
    images: Tensor  # [glyphs, 1, 24, 24]
    slots: Tensor  # [readings, 18]


class Likeness:
    """Compares any tokens with one list of candidates."""

    def __init__(self, traits: Traits, candidates: Tensor) -> None:
        self.traits, self.candidates = traits, candidates
        self.mean_look = self._blurred(candidates).mean(0)
        self.looks, self.runs = self._looks(candidates), self._runs(candidates)
        self.run_counts, self.lengths = self.runs.sum(1).clamp(min=1), self._lengths(candidates)
        self.sounds = [_SoundIndex.of(keys) for keys in self._sound_keys(candidates)]

    def to(self, device: torch.device) -> Self:
        if self.candidates.device != device:
            vars(self).update(apply_to_collection(vars(self), Tensor, Tensor.to, device))
        return self

    def measures(self, tokens: Tensor) -> Iterator[Tensor]:
        """[N, C] for each of `MEASURES`."""
        look = self._looks(tokens) @ self.looks.T
        yield from (look, look.relu().square())
        runs = self._runs(tokens)
        shared = runs @ self.runs.T
        counts = runs.sum(1, keepdim=True).clamp(min=1)
        common = 2 * shared / (counts + self.run_counts)
        yield from (common, common.square(), shared / (torch.minimum(counts, self.run_counts) + 2))
        yield (self._lengths(tokens)[:, None] - self.lengths).abs_()
        for index, keys in zip(self.sounds, self._sound_keys(tokens), strict=True):
            yield index.matches(keys)

    def scores(self, tokens: Tensor, weights: list[float]) -> Tensor:
        """[N, C]: the sum of the measures, by their `weights` [F]."""
        total = self.looks.new_zeros(len(tokens), len(self.looks))
        used = np.trim_zeros(weights, "b")  # so that those of sound may cost nothing
        for weight, measure in zip(used, self.measures(tokens), strict=False):
            total.add_(measure, alpha=weight)
        return total

    @torch.enable_grad()
    def fit(self, tokens: Tensor, answers: Tensor, by_look: bool = True, by_sound: bool = True) -> Tensor:
        """The weights [F] under which a softmax over the other candidates best gives each token's answer.

        Args:
            answers: [N] places among the candidates.
            by_look: If false, those measures get no weight. The same holds for `by_sound`.
        """
        measures = torch.stack([measure.float() for measure in self.measures(tokens)], dim=-1)
        if not by_look:
            measures[..., _LOOK] = 0
        if not by_sound:
            measures[..., _SOUND] = 0
        itself = tokens[:, None] == self.candidates
        weights = torch.zeros(len(MEASURES), requires_grad=True)
        optimizer = torch.optim.LBFGS([weights], max_iter=40, line_search_fn="strong_wolfe")

        def loss() -> Tensor:
            optimizer.zero_grad()
            total = F.cross_entropy(
                (measures @ weights).masked_fill(itself, -torch.inf), answers, reduction="sum"
            )
            total = (total + 0.02 * weights.square().sum()) / max(len(tokens), 1)
            total.backward()
            return total.detach()

        optimizer.step(loss)
        return weights.detach()

    def _blurred(self, tokens: Tensor) -> Tensor:
        """At half the size, so that a stroke that has moved by a pixel still matches."""
        pixels = self.traits.images[self.traits.glyph_ids[tokens]].float()
        return F.avg_pool2d(pixels, 3, stride=2, padding=1).flatten(1)

    def _looks(self, tokens: Tensor) -> Tensor:
        looks = F.normalize(self._blurred(tokens) - self.mean_look)
        return looks.masked_fill(self.traits.glyph_ids[tokens, None] == 0, 0)

    def _runs(self, tokens: Tensor) -> Tensor:
        """[N, buckets]: 1 for each run of strokes that a character has."""
        strokes = self.traits.strokes[tokens].long()
        found = torch.zeros(len(tokens), _BUCKETS + 1, device=strokes.device)
        for size in _RUNS:
            runs = strokes.unfold(1, size, 1)
            codes = (runs * 27 ** torch.arange(size, device=runs.device)).sum(-1) % _BUCKETS
            found.scatter_(1, codes.masked_fill(runs[..., -1] == 0, _BUCKETS), 1)
        return found[:, :_BUCKETS]

    def _lengths(self, tokens: Tensor) -> Tensor:
        return self.traits.strokes[tokens].count_nonzero(1).float().log1p()

    def _sound_keys(self, tokens: Tensor) -> list[Tensor]:
        """[N, readings] for each measure of sound. An empty slot has the key 0."""
        slots = self.traits.slots[self.traits.reading_ids[tokens]].long()
        initial, final, tone = slots.view(-1, MAX_READINGS, 3).unbind(-1)
        syllable = initial * _SYMBOLS + final
        reading = syllable * _SYMBOLS + tone
        return [reading[:, :1], reading, syllable, final, initial]


class _SoundIndex(NamedTuple):
    """For each key, the candidates that have it."""

    keys: Tensor  # rising
    owners: Tensor  # [keys, C]

    @classmethod
    def of(cls, keys: Tensor) -> "_SoundIndex":
        distinct, rows = torch.cat([keys.new_zeros(1), keys.flatten()]).unique(return_inverse=True)
        owners = torch.zeros(len(distinct), len(keys), dtype=torch.bool, device=keys.device)
        owners.scatter_(0, rows[1:].view_as(keys).T, True)
        owners[0] = False
        return cls(distinct, owners)

    def matches(self, keys: Tensor) -> Tensor:
        rows = torch.searchsorted(self.keys, keys.contiguous()).clamp(max=len(self.keys) - 1)
        rows = rows.masked_fill(self.keys[rows] != keys, 0)
        found = self.owners[rows[:, 0]]
        for column in rows.T[1:]:
            found |= self.owners[column]
        return found
