"""Run folders side by side: the settings that differ, the latest metrics, and the curves."""

import math
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib import colormaps, font_manager
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from runkit.errors import UserError, first_line
from runkit.history import Rows, read_history
from runkit.runs.run_folder import flatten, is_finished, read_mapping

_LABELS = ("run_dir", "logger.")  # they say where a run is recorded, not what it does


@dataclass(frozen=True)
class Run:
    name: str
    settings: dict[str, Any]  # by dotted key
    history: Rows
    metrics: dict[str, float]  # the latest of each
    finished: bool


def load_runs(paths: Sequence[Path]) -> list[Run]:
    """Each path is a run's folder, or holds such folders. Runs are named by where their paths differ."""
    plots = {path for path in paths if path.is_file() and path.suffix.lower() in (".png", ".pdf", ".svg")}
    paths = [path for path in paths if path not in plots] or paths  # outputs/* takes in the last comparison's
    folders = list(dict.fromkeys(folder.resolve() for path in paths for folder in _run_folders(path)))
    shared = os.path.commonpath([folder.parent for folder in folders])
    return [_load_run(folder, str(folder.relative_to(shared))) for folder in folders]


def differing_settings(runs: Sequence[Run]) -> list[str]:
    keys = dict.fromkeys(key for run in runs for key in run.settings if not key.startswith(_LABELS))
    return [key for key in keys if any(run.settings.get(key) != runs[0].settings.get(key) for run in runs)]


def plot_curves(runs: Sequence[Run], metrics: Sequence[str]) -> Figure:
    """A panel for each metric, and a line in it for each run that logged it."""
    columns = min(len(metrics), 3)
    rows = math.ceil(len(metrics) / columns)
    legend_height = 0.25 * math.ceil(len(runs) / columns)
    figure = Figure(figsize=(5 * columns, 3.2 * rows + legend_height), layout="constrained")
    styles: list[dict[str, Any]] = [
        {"color": colormaps["tab10"](index % 10), "linestyle": ("-", "--", ":", "-.")[index // 10 % 4]}
        for index in range(len(runs))
    ]
    for position, metric in enumerate(metrics, 1):
        axes = figure.add_subplot(rows, columns, position, title=metric, xlabel="step")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.grid(alpha=0.3)
        for run, style in zip(runs, styles, strict=True):
            curve = {step: row[metric] for step, row in run.history.items() if metric in row}
            axes.plot(list(curve), list(curve.values()), marker="." if len(curve) < 30 else "", **style)
    installed = sorted(font_manager.get_font_names())
    chinese = [name for name in installed if any(hint in name for hint in ("CJK", "Hei", "Kai", "PingFang"))]
    figure.legend(
        [Line2D([], [], **style) for style in styles],
        [f"{number}. {run.name}" for number, run in enumerate(runs, 1)],
        loc="outside lower center",
        ncols=columns,
        frameon=False,
        prop={"family": ["DejaVu Sans", *chinese[:1]]},
    )
    return figure


def save_plot(figure: Figure, file: Path) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with warnings.catch_warnings():  # with no Chinese font, a run is still known by its number
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure.savefig(file, dpi=120, bbox_inches="tight")
    except (OSError, ValueError) as error:
        raise UserError(f"{file}: the plot could not be saved ({first_line(error)})") from error


def _run_folders(path: Path) -> list[Path]:
    if not path.is_dir():
        raise UserError(f"{path}: no such folder")
    files = list(path.glob("config.yaml")) or sorted(path.glob("*/config.yaml"))
    if not files:
        raise UserError(f"{path}: no run here, since neither it nor a folder in it has a config.yaml")
    return [file.parent for file in files]


def _load_run(folder: Path, name: str) -> Run:
    history = read_history(folder)
    step = max(history, default=0)
    latest = {metric: value for row in history.values() for metric, value in row.items()} | {"step": step}
    final = read_mapping(folder / "metrics.json")
    finished = is_finished(folder) and final.get("step", step) >= step
    settings = flatten(read_mapping(folder / "config.yaml"))
    return Run(name, settings, history, latest | final if finished else latest, finished)
