"""An unfinished corpus: read, choose each document's fate, segment, join. Every stage can be resumed."""

import json
import logging
from pathlib import Path

from rpgcm.pretrain.corpus import store
from rpgcm.pretrain.corpus.fates import choose_fates, tally
from rpgcm.pretrain.corpus.joining import STREAMS, begin_joining, join
from rpgcm.pretrain.corpus.journal import Journal, write_atomically
from rpgcm.pretrain.corpus.punctuating import Punctuator
from rpgcm.pretrain.corpus.segmenters import Segmenter
from rpgcm.pretrain.corpus.segments import Segments
from rpgcm.pretrain.corpus.spec import CorpusSpec
from rpgcm.pretrain.corpus.spool import Batch, Spool

log = logging.getLogger(__name__)

# Of the unfinished files, and of how the texts are cut into batches. Work of another version is not used.
WORK_VERSION = 1


def work_folder(corpus: Path) -> Path:
    return corpus.with_name(f".{corpus.name}.work-v{WORK_VERSION}")


class Work:
    """Making one does the first two stages. All but `segment` need the corpus's lock."""

    def __init__(self, spec: CorpusSpec, corpus: Path) -> None:
        self.spec, self.corpus, self.folder = spec, corpus, work_folder(corpus)
        self.spool = Spool(spec, self.folder / "spool")
        self.spool.fill()
        self.batches = self.spool.batches()
        self.fates = choose_fates(self.spool, self.batches, self.folder)
        self.segments = Segments(self.folder / "segments")

    def outstanding(self) -> list[Batch]:
        """The batches that no process has segmented."""
        return [] if self._joined().state else self.segments.missing(self.batches)

    def segment(self, batches: list[Batch], segmenter: Segmenter, punctuate: Punctuator) -> None:
        try:
            self.segments.write(batches, self.spool, self.fates, segmenter, punctuate)
        except OSError:
            # A process with an overlapping share may have finished first and deleted the files.
            if not (self._joined().state or self.corpus.exists()):
                raise

    def finish(self) -> None:
        """Join the batches, once none is outstanding, and move the corpus into place."""
        if not (journal := self._joined()).state:
            begin_joining(journal, self.spec.categories)
        self.spool.discard("text")
        read = self.spool.journal.state
        counts = tally(self.spool, self.fates) | {
            "no_han": {"documents": 0, "characters": 0} | read["no_han"]
        }
        manifest = {
            "format_version": store.FORMAT_VERSION,
            "settings": self.spec.stored_settings,
            "sources": {name: s.model_dump(mode="json") for name, s in self.spec.active_sources.items()},
            "categories": self.spec.categories,
            "stats": {
                "kept": {fate: counts[fate] for fate in store.SPLITS},
                "dropped": {fate: count for fate, count in counts.items() if fate not in store.SPLITS},
                "unsupported_files": read["unsupported"],
            },
            **join(journal, self.segments, self.batches),
        }
        text = json.dumps(manifest, ensure_ascii=False, indent=1)
        # Written outside and moved in, so that a killed attempt leaves no scratch file in the corpus.
        write_atomically(path := journal.folder / store.MANIFEST, text.encode(errors="backslashreplace"))
        path.replace(journal.folder / STREAMS / store.MANIFEST)
        (journal.folder / STREAMS).rename(self.corpus)
        log.info("Documents: %s", ", ".join(f"{c['documents']:,} {fate}" for fate, c in counts.items()))

    def _joined(self) -> Journal:
        return Journal(self.folder / "joined")
