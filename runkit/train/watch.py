"""Judging a run by its losses: which step is the best so far, and whether it has diverged."""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from runkit.errors import SharedError, UserError, first_line
from runkit.files.atomic import write_whole

SCORES = "heldout.json"
# In nats. Guessing evenly among 150,000 tokens costs 12, so no noise or overfitting explains such a mean.
_HOPELESS = 25.0


class Diverged(SharedError):
    pass


@dataclass(frozen=True)
class Criteria:
    """The names of the metrics that a run is judged by."""

    heldout_loss: str = "val/loss"
    training_loss: str = "train/loss"
    score: str | None = None  # higher is better, and the held-out loss then only breaks ties


class Watch:
    """Holds every validation up to the step that the run starts from, and all later ones that were sound."""

    def __init__(self, run_dir: Path, criteria: Criteria, step: int, metrics: Mapping[str, float]) -> None:
        """`metrics` are the latest at `step`."""
        self.criteria, self._file = criteria, run_dir / "checkpoints" / SCORES
        earlier = self._read() if step else {}
        self.validations = {at: row for at, row in earlier.items() if at <= step}
        self._first_training_loss = metrics.get(criteria.training_loss)
        self._lowest_training_loss = metrics.get(criteria.training_loss, math.inf)
        self._trained_soundly = step

    @property
    def sound_step(self) -> int:
        """The last whose weights are known not to have diverged."""
        return max(self.validations, default=self._trained_soundly)

    def best(self, steps: Collection[int]) -> int | None:
        """Of those that were validated. Among equals it is the latest."""

        def merit(step: int) -> tuple[float, float, int]:
            row = self.validations[step]
            return row.get(self.criteria.score or "", 0), -row[self.criteria.heldout_loss], step

        return max((step for step in steps if step in self.validations), key=merit, default=None)

    def check_training(self, step: int, metrics: Mapping[str, float]) -> None:
        if (loss := metrics.get(name := self.criteria.training_loss)) is None:
            return
        if (first := self._first_training_loss) is None:
            self._first_training_loss = loss
        elif loss > max(_HOPELESS, 2 * first):
            raise Diverged(f"{name} rose from {first:.3g} to {loss:.3g} by step {step}")
        self._lowest_training_loss = min(self._lowest_training_loss, loss)
        self._trained_soundly = step - 1  # a step's loss is that of the weights before it

    def add_validation(self, step: int, metrics: Mapping[str, float]) -> None:
        """A held-out loss that rises while the training loss does not is only overfitting."""
        if (loss := metrics.get(name := self.criteria.heldout_loss)) is None:
            return
        lowest = min((row[name] for row in self.validations.values()), default=loss)
        limit = max(2 * lowest, lowest + 1)
        # Being high is not enough: with short epochs, the latest report may still be that of step 1.
        training_limit = max(limit, self._lowest_training_loss + 1)
        if loss > limit and (
            loss > _HOPELESS or metrics.get(self.criteria.training_loss, 0) > training_limit
        ):
            raise Diverged(f"{name} rose from {lowest:.3g} to {loss:.3g} by step {step}")
        self.validations[step] = {key: value for key, value in metrics.items() if key.startswith("val/")}

    def save(self) -> None:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(self._file, json.dumps(self.validations))

    def _read(self) -> dict[int, dict[str, float]]:
        try:
            rows = json.loads(self._file.read_bytes())
            return {int(step): row for step, row in rows.items() if self.criteria.heldout_loss in row}
        except FileNotFoundError:
            return {}
        except (ValueError, TypeError, AttributeError) as error:
            raise UserError(f"{self._file}: not a run's scores ({first_line(error)}): delete it") from error
