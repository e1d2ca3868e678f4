"""An unfinished corpus: read, choose each document's status, segment, join. Every stage can be resumed."""

import json
import logging
from pathlib import Path
from typing import Any

from rpgcm.books.files import some_of
from rpgcm.pretrain.corpus import store
from rpgcm.pretrain.corpus.joining import STREAMS, begin_joining, join
from rpgcm.pretrain.corpus.journal import Journal
from rpgcm.pretrain.corpus.punctuating import Punctuator
from rpgcm.pretrain.corpus.segmenters import Segmenter
from rpgcm.pretrain.corpus.segments import Segments
from rpgcm.pretrain.corpus.spec import CorpusSpec
from rpgcm.pretrain.corpus.spool import Batch, Spool
from rpgcm.pretrain.corpus.statuses import choose_statuses, tally
from runkit.files.atomic import write_whole

log = logging.getLogger(__name__)

# Of the unfinished files, and of how the texts are cut into batches. Work of another version is not used.
WORK_VERSION = 2


def work_folder(corpus: Path) -> Path:
    return corpus.with_name(f".{corpus.name}.work-v{WORK_VERSION}")


class Work:
    """Making one does the first two stages. All but `segment` need the corpus's lock."""

    def __init__(self, spec: CorpusSpec, corpus: Path) -> None:
        self.spec, self.corpus, self.folder = spec, corpus, work_folder(corpus)
        self.spool = Spool(spec, self.folder / "spool")
        self.spool.fill()
        self.batches = self.spool.batches()
        self.statuses = choose_statuses(self.spool, self.batches, self.folder)
        self.segments = Segments(self.folder / "segments")

    def outstanding(self) -> list[Batch]:
        """The batches that no process has segmented."""
        return [] if self._joined().state else self.segments.missing(self.batches)

    def segment(self, batches: list[Batch], segmenter: Segmenter, punctuate: Punctuator) -> None:
        try:
            self.segments.write(batches, self.spool, self.statuses, segmenter, punctuate)
        except OSError:
            # A process with an overlapping share may have finished first and deleted the files.
            if not (self._joined().state or self.corpus.exists()):
                raise

    def finish(self) -> None:
        """Join the batches, once none is outstanding, and move the corpus into place."""
        if not (journal := self._joined()).state:
            begin_joining(journal, self.spec.categories)
        self.spool.discard("text")
        entries = join(journal, self.segments, self.batches)
        stats = self._stats(*journal.state["train_size"])
        manifest = {
            "format_version": store.FORMAT_VERSION,
            "settings": self.spec.stored_settings,
            "sources": {name: s.model_dump(mode="json") for name, s in self.spec.active_sources.items()},
            "categories": self.spec.categories,
            "stats": stats,
            **entries,
        }
        text = json.dumps(manifest, ensure_ascii=False, indent=1)
        # Written outside and moved in, so that a killed attempt leaves no scratch file in the corpus.
        write_whole(path := journal.folder / store.MANIFEST, text.encode(errors="backslashreplace"))
        path.replace(journal.folder / STREAMS / store.MANIFEST)
        (journal.folder / STREAMS).rename(self.corpus)
        log.info("%s", summary(stats))

    def _stats(self, documents: int, characters: int) -> dict[str, Any]:
        """Given what is left to train on, once the passages that are held out have been cut from it."""
        read, counts = self.spool.journal.state, tally(self.spool, self.statuses)
        shared = counts.pop("train")["characters"] - characters
        removed = read["removed"] | {"shared_with_heldout": shared}
        return {
            "kept": {
                "train": {"documents": documents, "characters": characters},
                "heldout": counts.pop("heldout"),
            },
            "dropped": counts | {"no_han": {"documents": 0, "characters": 0} | read["no_han"]},
            "removed_characters": {reason: count for reason, count in sorted(removed.items()) if count},
            "unsupported_files": read["unsupported"],
            "unused_fields": read["unused_fields"],
            "unused_tables": read["unused_tables"],
        }

    def _joined(self) -> Journal:
        return Journal(self.folder / "joined")


def summary(stats: dict[str, Any]) -> str:
    """Where every character went, and what was not read."""
    rows = [(f"kept: {split}", count) for split, count in stats["kept"].items()]
    rows += [
        (f"dropped: {reason}", count) for reason, count in stats["dropped"].items() if count["documents"]
    ]
    rows += [(f"removed: {reason}", {"characters": n}) for reason, n in stats["removed_characters"].items()]
    total = sum(count["characters"] for _, count in rows)
    lines = []
    for name, count in rows:
        size, documents = count["characters"], count.get("documents")
        line = f"{name.replace('_', ' '):<30}{size:>15,} characters {size / total:6.1%}"
        lines.append(f"{line} in {documents:,} documents" if documents else line)
    if fields := stats["unused_fields"]:
        lines.append(f"Unused fields, which data.text_field can add: {', '.join(fields)}")
    if tables := stats["unused_tables"]:
        lines.append(f"Unused tables, which lack the column of data.text_field: {some_of(tables)}")
    return "\n".join(lines)
