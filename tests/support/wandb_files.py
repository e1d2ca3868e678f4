"""Offline W&B runs, read back by wandb's own program."""

import json
import subprocess
from collections import defaultdict

import wandb


def starts(run_dir):
    """What each start of the run recorded, in order."""

    def read(file):
        command = [wandb.util.get_core_path(), "leet", "inspect", "--no-observability", "--json"]
        command += ["--run-file", file, run_dir / "wandb"]
        records = defaultdict(list)
        for line in subprocess.run(command, capture_output=True, check=True).stdout.splitlines():
            record = json.loads(line)
            records[record["type"]].append(record.get(record["type"]))
        return records

    found = map(read, run_dir.glob("wandb/offline-run-*/*.wandb"))
    return sorted(found, key=lambda start: start["run"][0]["start_time"])
