"""What RPGCM's parts are worth: pretrain each trial of conf/sweep/ablations.yaml, fine-tune it, and tabulate.

    python -m benchmarks.ablations outputs/ablations --seconds 60 [overrides of train.py]
    python -m benchmarks.ablations outputs/base experiment=rpgcm_base --task task=evahan

`ablation=a,b` and `seed=0,1` replace the file's lists, and `ablation=backbone` is `model.backbone` as it is.
`model.pool_pieces=embedding masking.piece=0` ablates the default model in place of the paper's.
The same command resumes. The table covers every finished trial in the folder, so machines can share the work.
"""

import argparse
import json
import shlex
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import torch
import yaml
from scipy import stats

from benchmarks import race
from benchmarks.backbone import score_backbone
from benchmarks.equal_time import Contest
from rpgcm.model.glyph import GlyphEncoder
from rpgcm_cli.config import load_config
from rpgcm_cli.config_folders import CONF
from rpgcm_cli.console import one_line_errors, show_logs
from rpgcm_cli.recipes import run_recipe
from runkit.distributed.machine import keep_freed_memory, pick_accelerator, pick_precision
from runkit.errors import UserError
from runkit.files.atomic import write_whole
from runkit.runs.run_folder import read_mapping, write_metrics

TAGGING = "task=evahan data.max_train=3000 epochs=1 batch.size=16 optimizer.lr=1e-2"  # suits rpgcm_micro
_WARM_UP_SECONDS, _TIMED_SECONDS = 1, 5
COLUMNS = {  # heading -> metric, and its format
    "steps": ("step", ".0f"),
    "loss": ("val/han_loss", ".3f"),
    "all": ("val/han_accuracy", ".1%"),
    "common": ("val/common_accuracy", ".1%"),
    "rare": ("val/rare_accuracy", ".1%"),
    "traditional": ("val/traditional_accuracy", ".1%"),
    "rare loss": ("val/rare_loss", ".2f"),
    "traditional loss": ("val/traditional_loss", ".2f"),
    "loan, shown": ("val/loan_accuracy", ".1%"),
    "loan, masked": ("val/masked_loan_accuracy", ".1%"),
    "task": ("task", ".1%"),
}


def equal_time_steps(folder: Path, shared: list[str], ablations: list[str], seconds: float) -> dict[str, int]:
    """How many steps each takes in that time, from a short contest. The folder keeps the answer."""
    if not (file := folder / "steps.json").exists():
        configs = {name: load_config([*shared, f"ablation={name}"]) for name in ablations}
        trainer = configs[ablations[0]].trainer
        device = pick_accelerator(trainer.accelerator)
        candidates = [race.ours(name, config, False, device).candidate for name, config in configs.items()]
        for candidate in candidates:
            candidate.seconds = 0
            _see_every_glyph(candidate.module, device)
        contest = Contest(candidates, seconds, device, pick_precision(trainer.precision, device))
        contest.train(until=_WARM_UP_SECONDS)
        before = [(candidate.steps, candidate.seconds) for candidate in candidates]
        contest.train(until=_WARM_UP_SECONDS + _TIMED_SECONDS)
        steps = {
            c.name: round(
                seconds * (c.steps - taken) / (c.seconds - spent) / configs[c.name].batch.accumulation(1)
            )
            for c, (taken, spent) in zip(candidates, before, strict=True)
        }
        folder.mkdir(parents=True, exist_ok=True)
        write_whole(file, json.dumps(steps, indent=2))
    steps = json.loads(file.read_bytes())
    if untimed := [name for name in ablations if name not in steps]:
        raise UserError(f"{file}: has no {untimed[0]}, and all must be timed together: use a new folder")
    return steps


def _see_every_glyph(module: torch.nn.Module, device: str) -> None:
    """A frozen ResNet is slow until it has."""
    for encoder in module.modules():
        if isinstance(encoder, GlyphEncoder) and not encoder.stem.weight.requires_grad:
            encoder(torch.arange(encoder.rows, device=device))


def run_trials(folder: Path, overrides: list[str], task: list[str], seconds: float | None) -> None:
    sweep = yaml.safe_load((CONF / "sweep" / "ablations.yaml").read_bytes())
    settings = dict(word.split("=", 1) for word in [*sweep["command"], *overrides] if "=" in word)
    seeds, ablations = (
        settings.pop(key).split(",") if key in settings else sweep["parameters"][key]["values"]
        for key in ("seed", "ablation")
    )
    shared = [f"{key}={value}" for key, value in settings.items()]
    logger = [word for word in shared if word.startswith("logger")]
    trained = [name for name in ablations if name != "backbone"]
    steps = equal_time_steps(folder, shared, trained, seconds) if seconds else {}
    for seed, ablation in product(seeds, ablations):
        trial = folder / f"ablation-{ablation}+seed-{seed}"  # as --multirun names it
        own = "character_bert" if ablation == "backbone" else ablation
        length = [f"trainer.max_steps={steps[ablation]}"] if ablation in steps else []
        config = load_config([*shared, *length, f"ablation={own}", f"seed={seed}", f"run_dir={trial}"])
        if ablation == "backbone":
            trial.mkdir(parents=True, exist_ok=True)
            write_metrics(trial, score_backbone(config))
        else:
            run_recipe(config)  # a finished run is not trained again, and one with other settings is refused
        if not task:
            continue
        model = config.model.backbone if ablation == "backbone" else trial / "model"
        tuning = ["experiment=finetune", f"model.name={model}", *logger, *task]
        run_recipe(load_config([*tuning, f"seed={seed}", f"run_dir={trial / 'task'}"]))


def read_trials(folder: Path) -> dict[str, list[dict[str, float]]]:
    """Each ablation's metrics, seed by seed, in the order in which they finished."""
    trials = defaultdict(list)
    for file in sorted(folder.glob("ablation-*/metrics.json"), key=lambda file: file.stat().st_mtime):
        metrics, tuned = read_mapping(file), file.with_name("task")
        if scores := read_mapping(tuned / "metrics.json"):
            metrics["task"] = scores[read_mapping(tuned / "config.yaml")["task"]["metric"]]
        trials[file.parent.name.removeprefix("ablation-").partition("+")[0]].append(metrics)
    return trials


def cell(values: list[float], full: list[float], spec: str) -> str:
    """The mean and its 95% interval over seeds, in bold if Welch's test parts it from the full model's."""
    if not values:
        return ""
    text = f"{np.mean(values):{spec}}"
    if len(values) > 1:
        text += f" ± {stats.t.ppf(0.975, len(values) - 1) * stats.sem(values):{spec}}"
    testable = min(len(values), len(full)) > 1 and np.ptp(values) + np.ptp(full) > 0
    differs = testable and stats.ttest_ind(values, full, equal_var=False).pvalue < 0.05
    return (f"**{text}**" if differs else text).replace("%", "")


def table(trials: dict[str, list[dict[str, float]]]) -> str:
    def column(name: str, metric: str) -> list[float]:
        return [metrics[metric] for metrics in trials.get(name, []) if metric in metrics]

    rows = [["`ablation=`", "seeds", *COLUMNS], ["---"] * (2 + len(COLUMNS))]
    for name, seeds in trials.items():
        cells = (cell(column(name, key), column("full", key), spec) for key, spec in COLUMNS.values())
        rows.append([name, str(len(seeds)), *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


@one_line_errors()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--task", default=TAGGING, help="overrides of experiment=finetune, or '' to skip it")
    parser.add_argument("--seconds", type=float, help="train each for this long, and not for equal steps")
    parser.add_argument("--table", action="store_true", help="run nothing, and print what has finished")
    arguments = parser.parse_intermixed_args()
    show_logs(sys.stderr)
    keep_freed_memory()
    if not arguments.table:
        run_trials(arguments.folder, arguments.overrides, shlex.split(arguments.task), arguments.seconds)
    print(table(read_trials(arguments.folder)))


if __name__ == "__main__":
    main()
