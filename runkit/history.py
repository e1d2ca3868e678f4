"""A run's metrics over time: one CSV file with a row for each step, which a kill cannot spoil."""

import csv
import io
from collections.abc import Mapping
from pathlib import Path

from runkit.errors import UserError, first_line
from runkit.files.atomic import write_whole

Rows = dict[int, dict[str, float]]  # step -> metric -> value


def history_file(run_dir: Path) -> Path:
    return run_dir / "history.csv"


def read_history(run_dir: Path) -> Rows:
    """The metrics of every step logged so far, in order. The run may still be going."""
    file = history_file(run_dir)
    if not file.exists():
        return {}
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    reader = csv.DictReader(text.split("\n")[:-1])  # a kill can leave half a last line
    try:
        return {
            int(row.pop("step")): {name: float(value) for name, value in row.items() if value}
            for row in reader
        }
    except (KeyError, TypeError, ValueError, csv.Error) as error:
        line, cause = reader.line_num, first_line(error)
        if isinstance(error, KeyError):
            line, cause = 1, "no column named step, between commas"
        raise UserError(f"{file}, line {line}: not a run's history ({cause}): move it away") from error


class HistoryWriter:
    """Appends where it can, and otherwise swaps in a whole new file."""

    def __init__(self, run_dir: Path) -> None:
        self._file = history_file(run_dir)
        self._rows = read_history(run_dir)
        self._columns: list[str] = []  # none yet, so the first write replaces what a kill left
        self._step = 0

    def write(self, metrics: Mapping[str, float], step: int) -> None:
        """Add to the step's row. Rows beyond it are from before a kill, and are dropped."""
        self._rows.setdefault(step, {}).update({name: float(value) for name, value in metrics.items()})
        if step > self._step and set(metrics) <= set(self._columns):
            self._append(step)
        else:
            self._rows = {at: row for at, row in sorted(self._rows.items()) if at <= step}
            self._replace()
        self._step = step

    def _append(self, step: int) -> None:
        with self._file.open("a", encoding="utf-8", newline="") as file:
            csv.DictWriter(file, self._columns).writerow(self._rows[step] | {"step": step})

    def _replace(self) -> None:
        self._columns = ["step", *sorted({name for row in self._rows.values() for name in row} - {"step"})]
        writer = csv.DictWriter(text := io.StringIO(), self._columns)
        writer.writeheader()
        writer.writerows(row | {"step": step} for step, row in self._rows.items())
        write_whole(self._file, text.getvalue())
