"""The third stage, which any number of machines share: word boundaries, in a file for each batch."""

import logging
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rpgcm.pretrain.corpus.journal import load_arrays, save_arrays
from rpgcm.pretrain.corpus.overlap import without_shared
from rpgcm.pretrain.corpus.parallel import ordered_map, processes
from rpgcm.pretrain.corpus.punctuating import Punctuator
from rpgcm.pretrain.corpus.segmenters import Segmenter, encode, seconds_for
from rpgcm.pretrain.corpus.spool import Batch, Spool
from rpgcm.pretrain.corpus.statuses import HELDOUT, HELDOUT_PASSAGES, TRAIN, Statuses, with_status
from runkit.progress import progress

log = logging.getLogger(__name__)


class _Kept(NamedTuple):
    batch: Batch
    sides: dict[str, list[str]]  # the documents of each split
    train_size: list[int]  # its documents and characters, before any are punctuated


class Segments:
    """A batch's file is the same whoever writes it, so two processes that take one batch do no harm."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, batch: Batch) -> Path:
        return self.folder / f"{batch.number:06}.npz"

    def missing(self, batches: list[Batch]) -> list[Batch]:
        self.folder.mkdir(exist_ok=True)
        present = {path.name for path in self.folder.iterdir()}
        return [batch for batch in batches if self.path(batch).name not in present]

    def write(
        self,
        batches: list[Batch],
        spool: Spool,
        statuses: Statuses,
        segment: Segmenter,
        punctuate: Punctuator,
    ) -> None:
        """Segment the documents that are kept. Only this process writes, so no worker can after its death."""

        if not batches:
            return
        heldout = load_arrays(self.folder.parent / HELDOUT_PASSAGES)["hashes"]

        def kept(batch: Batch) -> _Kept:
            """Not in a worker, since the punctuator may be on a GPU."""
            whole, held = (with_status(spool, batch, statuses, status) for status in (TRAIN, HELDOUT))
            train = without_shared(whole, heldout)
            sizes = [len(train), sum(map(len, train))]
            return _Kept(batch, {"train": punctuate(train), "heldout": punctuate(held)}, sizes)

        def encode_batch(work: _Kept) -> tuple[Batch, dict[str, np.ndarray]]:
            sides = {split: encode(documents, segment) for split, documents in work.sides.items()}
            return work.batch, sides | {"train_size": np.array(work.train_size)}

        spec = spool.spec
        on_gpu = spec.segmenter == "ltp" and spec.ltp_device != "cpu"  # CUDA cannot be forked
        untaken = (kept(batch) for batch in batches if not self.path(batch).exists())
        workers = min(1 if on_gpu else processes(spec.workers), len(batches))
        total = sum(batch.characters for batch in batches)
        hours = seconds_for(total, spool.documents(batches[0]), segment) / 3600
        log.info(
            "Segmenting %s characters takes about %.2f core-hours: %.0f minutes on %d process(es)",
            *(f"{total:,}", hours, 60 * hours / workers, workers),
        )
        encoded = ordered_map(encode_batch, untaken, workers)
        with closing(encoded), progress("Segmenting", total) as advance:
            for batch, sides in encoded:
                save_arrays(self.path(batch), sides)
                advance(batch.characters)

    def read(self, batch: Batch) -> dict[str, np.ndarray]:
        """The values that the batch adds to each split, and its "train_size"."""
        return load_arrays(self.path(batch))
