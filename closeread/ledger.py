"""What each stage of a builder kept, and what it dropped and why."""

import logging
from collections import Counter
from pathlib import Path

from runkit.files.atomic import write_whole
from runkit.files.records import json_lines
from runkit.metrics.results import markdown

log = logging.getLogger(__name__)

FORMAT_VERSION = 1
DROPPED = "dropped.jsonl"
FAILED = "the call failed"
REASONS = {  # by the kind of a `Rejection`
    "failed": FAILED,
    "cut": "the reply was cut",
    "invalid": "the reply is not the JSON asked for",
    "unfit": "the reply is unfit",
}


class Ledger:
    def __init__(self) -> None:
        self.kept: dict[str, int] = {}
        self.dropped: list[dict[str, str]] = []

    def drop(self, stage: str, item: str, reason: str, detail: str = "") -> None:
        """`item` is a place or an id. Drops are counted by `reason`, which is a fixed phrase."""
        self.dropped.append({"stage": stage, "item": item, "reason": reason, "detail": detail})

    def close(self, stage: str, kept: int) -> None:
        self.kept[stage] = kept
        log.info("%s: kept %d%s", stage, kept, f"; dropped {why}" if (why := self._why(stage)) else "")

    @property
    def metrics(self) -> dict[str, float]:
        counts = {"kept": self.kept, "dropped": Counter(row["stage"] for row in self.dropped)}
        return {f"{stage}/{kind}_n": counts[kind][stage] for stage in self.kept for kind in counts}

    def warn_of_failures(self, advice: str = "") -> None:
        if causes := [row["detail"] for row in self.dropped if row["reason"] == FAILED]:
            log.warning("The same command tries the failed calls again%s. The first: %s", advice, causes[0])

    def table(self) -> str:
        rows = [[stage, f"{kept:,}", self._why(stage)] for stage, kept in self.kept.items()]
        return markdown(["stage", "kept", "dropped"], rows)

    def write(self, folder: Path) -> None:
        rows = ({"format_version": FORMAT_VERSION} | row for row in self.dropped)
        write_whole(folder / DROPPED, json_lines(rows))

    def _why(self, stage: str) -> str:
        reasons = Counter(row["reason"] for row in self.dropped if row["stage"] == stage)
        return ", ".join(f"{count:,} ({reason})" for reason, count in reasons.most_common())
