"""Scores as a table: with n, intervals, baselines, the paper's figures and a paired test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import mean

from runkit.metrics.scores import paired_test, score
from runkit.predictions import Outcome

Table = tuple[list[str], list[list[str]]]  # the columns' names, and the rows
_PAIRED = ("difference", "difference_low", "difference_high", "p_value")


@dataclass(frozen=True)
class Result:
    outcome: Outcome
    metrics: Sequence[str]  # the main one first
    baselines: Mapping[str, float] = field(default_factory=dict)  # the main metric, for guessing
    paper: Mapping[str, float] = field(default_factory=dict)  # the main metric, in percent, by model
    note: str = ""  # how the data differs from the benchmark's
    against: Mapping[str, Outcome] = field(default_factory=dict)  # other runs on these examples, by name
    averaged: bool = True  # whether a suite's mean takes it in, where others are

    def figures(self) -> dict[str, float]:
        figures: dict[str, float] = {"n": len(self.outcome.seeds[0]), "seeds": len(self.outcome.seeds)}
        for metric in self.metrics:
            value, low, high, deviation = score(self.outcome, metric)
            figures |= {metric: value, f"{metric}_low": low, f"{metric}_high": high}
            figures |= {} if deviation is None else {f"{metric}_std": deviation}
        figures |= self.baselines
        for index, rival in enumerate(self.against.values()):
            names = (f"{_rival(index)}{name}" for name in _PAIRED)
            figures |= dict(zip(names, paired_test(self.outcome, rival), strict=True))
        return figures


def report(results: Sequence[Result], suite: bool = False) -> tuple[dict[str, float], Table]:
    """The scores by name, and as a table. A task's name goes before its metrics, unless it is the only one.

    Outside a suite, any results after the first are subsets of it.
    """
    figures = [result.figures() for result in results]
    scores: dict[str, float] = {}
    rows = []
    for index, (result, own) in enumerate(zip(results, figures, strict=True)):
        prefix = f"{result.outcome.task}/" if suite or index else ""
        scores |= {prefix + name: value for name, value in own.items()}
        rows += _rows(result, own)
    if suite:
        pairs = list(zip(results, figures, strict=True))
        pairs = [pair for pair in pairs if pair[0].averaged] or pairs
        scores["average"] = mean(own[result.metrics[0]] for result, own in pairs)
        rows.append({"task": f"mean of {len(pairs)}", "score": f"{100 * scores['average']:.1f}"})
    return scores, _tabulate(rows)


def paired_table(ours: Mapping[str, Outcome], theirs: Mapping[str, Outcome]) -> str:
    """For the tasks that both have."""
    rows = []
    for task in (task for task in ours if task in theirs):
        result = Result(ours[task], [ours[task].metric], against={"the other": theirs[task]})
        rows += _rows(result, result.figures())
    return markdown(*_tabulate(rows))


def _rival(index: int) -> str:
    """What goes before the names of its figures."""
    return f"against_{index + 1}/" if index else ""


def _tabulate(rows: Sequence[Mapping[str, str]]) -> Table:
    """The columns that any row fills, with the note last."""
    columns = sorted(dict.fromkeys(key for row in rows for key in row if row[key]), key="note".__eq__)
    return columns, [[row.get(column, "") for column in columns] for row in rows]


def markdown(columns: Sequence[str], cells: Sequence[Sequence[str]]) -> str:
    columns, *cells = ([cell.replace("|", "\\|") for cell in line] for line in (columns, *cells))
    widths = [max(map(len, column)) for column in zip(columns, *cells, strict=True)]
    lines = [columns, ["-" * width for width in widths], *cells]
    return "".join(f"| {' | '.join(map(str.ljust, line, widths))} |\n" for line in lines)


def _rows(result: Result, figures: Mapping[str, float]) -> list[dict[str, str]]:
    def percent(name: str, form: str = ".1f") -> str:
        return format(100 * figures[name], form) if name in figures else ""

    def scored(metric: str) -> dict[str, str]:
        return {
            "metric": metric,
            "score": percent(metric),
            "95% interval": f"{percent(f'{metric}_low')} to {percent(f'{metric}_high')}",
            f"sd of {figures['seeds']} seeds": percent(f"{metric}_std"),
        }

    main = {
        "task": result.outcome.task,
        "run": "this one" if result.against else "",
        "n": f"{figures['n']:,}",
        **scored(result.metrics[0]),
    }
    main |= {name: percent(name) for name in result.baselines} | {"note": result.note}
    main |= {f"paper: {model.replace('_', ' ')}": f"{value:.1f}" for model, value in result.paper.items()}
    rows = [main, *map(scored, result.metrics[1:])]
    for index, (name, rival) in enumerate(result.against.items()):
        gap, low, high = (percent(f"{_rival(index)}{figure}", "+.1f") for figure in _PAIRED[:3])
        theirs = Result(rival, result.metrics[:1])
        rows.append(
            _rows(theirs, theirs.figures())[0]
            | {"task": "", "run": name, "this run's lead": f"{gap} ({low} to {high})"}
            | {"p": f"{figures[f'{_rival(index)}p_value']:.2g}"}
        )
    return rows
