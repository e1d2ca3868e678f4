"""Print the settings that differ between runs and their latest metrics, and plot their curves."""

import argparse
import json
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table

from rpgcm_cli.console import one_line_errors
from runkit.errors import UserError
from runkit.metrics.results import paired_table
from runkit.predictions import read_outcomes
from runkit.runs.comparison import Run, differing_settings, load_runs, plot_curves, save_plot

_PLOTTED = ("train/*loss", "val/*loss", "val/*accuracy", "val/*f1", "optimizer/*", "speed/tokens_per_second")
_WIDEST_CELL = 40


@one_line_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, help="run folders, or the parent of several")
    parser.add_argument("--metrics", nargs="+", metavar="PATTERN", help="only these, such as 'val/*'")
    parser.add_argument(
        "--plot", type=Path, default="outputs/comparison.png", help="PNG, PDF or SVG; by default %(default)s"
    )
    parser.add_argument(
        "--paired", action="store_true", help="test the first folder's predictions against the second's"
    )
    arguments = parser.parse_args()
    if arguments.paired:
        return _print_paired(arguments.folders)

    runs = load_runs(arguments.folders)
    known = sorted({metric for run in runs for metric in run.metrics} - {"step"})
    shown = _matching(known, arguments.metrics or ["*"])
    if arguments.metrics and not shown:
        raise UserError(f"--metrics matches none of the runs' metrics: {', '.join(known)}")
    console = Console(markup=False, emoji=False, highlight=False)
    _print_table(console, runs, [_setting_rows(runs), _metric_rows(runs, shown)])

    logged = {metric for run in runs for row in run.history.values() for metric in row}
    if plotted := _matching(sorted(logged), arguments.metrics or _PLOTTED):
        save_plot(plot_curves(runs, plotted), arguments.plot)
        print(f"\nThe curves are in {arguments.plot}")
    else:
        print("\nThere are no curves to plot.")


def _print_paired(folders: Sequence[Path]) -> None:
    if len(folders) != 2:
        raise UserError(f"--paired takes two folders, not {len(folders)}")
    ours, theirs = map(read_outcomes, folders)
    if not ours.keys() & theirs.keys():
        raise UserError(
            f"the runs share no task: one has {', '.join(ours)}, and the other {', '.join(theirs)}"
        )
    print(paired_table(ours, theirs), end="")


def _matching(names: Sequence[str], patterns: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(name for pattern in patterns for name in names if fnmatchcase(name, pattern)))


def _setting_rows(runs: Sequence[Run]) -> list[list[str]]:
    def cell(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)

    return [[key, *(cell(run.settings.get(key, "-")) for run in runs)] for key in differing_settings(runs)]


def _metric_rows(runs: Sequence[Run], metrics: Sequence[str]) -> list[list[str]]:
    def cell(value: Any) -> str:
        if not isinstance(value, int | float):
            return str(value)
        return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"

    return [
        ["state", *("finished" if run.finished else "unfinished" for run in runs)],
        *([name, *(cell(run.metrics.get(name, "-")) for run in runs)] for name in ("step", *metrics)),
    ]


def _print_table(console: Console, runs: Sequence[Run], sections: Sequence[list[list[str]]]) -> None:
    """A column for each run. Those that do not fit the terminal go on in another table."""
    header = ["run", *(str(number) for number in range(1, len(runs) + 1))]
    for number, run in enumerate(runs, 1):
        print(f"{number}. {run.name}")
    columns = zip(header, *(row for section in sections for row in section), strict=True)
    widths = [min(max(map(cell_len, column)), _WIDEST_CELL) + 3 for column in columns]
    pages = [[0, 1]]
    for index in range(2, len(header)):
        if sum(widths[shown] for shown in [*pages[-1], index]) > console.width:
            pages.append([0])
        pages[-1].append(index)
    for page in pages:
        headings = (Column(header[index], overflow="fold", max_width=_WIDEST_CELL) for index in page)
        table = Table(*headings, box=box.HORIZONTALS, show_edge=False)
        for section in sections:
            for row in section:
                table.add_row(*(row[index] for index in page))
            table.add_section()
        console.line()
        console.print(table)


if __name__ == "__main__":
    main()
