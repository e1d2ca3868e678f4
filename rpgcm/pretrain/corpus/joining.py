"""The last stage: the segmented batches, end to end, as the streams of the stored format."""

from pathlib import Path
from typing import Any

import numpy as np

from rpgcm.pretrain.corpus import store
from rpgcm.pretrain.corpus.journal import Journal
from rpgcm.pretrain.corpus.segments import Segments
from rpgcm.pretrain.corpus.spool import Batch
from rpgcm.pretrain.corpus.store import CODE_POINT, SPLITS
from runkit.progress import progress

COMMIT_BATCHES = 128
STREAMS = "corpus"  # the journal's subfolder that becomes the corpus


def begin_joining(journal: Journal, categories: list[str]) -> None:
    """Record that every batch is segmented, since their files are deleted as they are joined."""
    lengths = {split: dict.fromkeys(categories, 0) for split in SPLITS}
    entries = {"shard_characters": store.SHARD_CHARACTERS, "lengths": lengths, "character_counts": {}}
    journal.state = {"joined": 0, "train_size": [0, 0], "entries": entries}
    journal.commit()


def join(journal: Journal, segments: Segments, batches: list[Batch]) -> dict[str, Any]:
    """Append the batches that have not been, and return the manifest's entries for the streams."""
    entries = journal.state["entries"]
    counts = np.zeros(CODE_POINT + 1, np.int64)
    counts[list(map(ord, entries["character_counts"]))] = list(entries["character_counts"].values())
    rest = batches[journal.state["joined"] :]
    with progress("Joining", sum(batch.characters for batch in rest)) as advance:
        for run in (rest[start : start + COMMIT_BATCHES] for start in range(0, len(rest), COMMIT_BATCHES)):
            for batch in run:
                sides = segments.read(batch)
                journal.state["train_size"] = (sides.pop("train_size") + journal.state["train_size"]).tolist()
                for split, values in sides.items():
                    lengths, stream = entries["lengths"][split], Path(STREAMS, split, batch.category)
                    for index, part in store.shards(
                        values, lengths[batch.category], entries["shard_characters"]
                    ):
                        journal.append(store.shard_path(stream, index).as_posix(), part)
                    lengths[batch.category] += len(values)
                np.add.at(counts, sides["train"] & CODE_POINT, 1)
                advance(batch.characters)
            entries["character_counts"] = {chr(point): int(counts[point]) for point in np.flatnonzero(counts)}
            journal.state["joined"] += len(run)
            journal.commit()
            for batch in run:
                segments.path(batch).unlink()
    return entries
