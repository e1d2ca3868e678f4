"""The third stage, which any number of machines share: word boundaries, in a file for each batch."""

from contextlib import closing
from pathlib import Path

import numpy as np

from rpgcm.pretrain.corpus.fates import FATES, Fates
from rpgcm.pretrain.corpus.journal import load_arrays, save_arrays
from rpgcm.pretrain.corpus.parallel import ordered_map
from rpgcm.pretrain.corpus.progress import character_progress
from rpgcm.pretrain.corpus.punctuating import Punctuator
from rpgcm.pretrain.corpus.segmenters import Segmenter, encode
from rpgcm.pretrain.corpus.spool import Batch, Spool
from rpgcm.pretrain.corpus.store import SPLITS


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
        self, batches: list[Batch], spool: Spool, fates: Fates, segment: Segmenter, punctuate: Punctuator
    ) -> None:
        """Segment the documents that are kept. Only this process writes, so no worker can after its death."""

        def kept(batch: Batch) -> tuple[Batch, dict[str, list[str]]]:
            """Not in a worker, since the punctuator may be on a GPU."""
            pairs = list(zip(spool.documents(batch), fates[batch.span], strict=True))
            return batch, {s: punctuate([d for d, fate in pairs if FATES[fate] == s]) for s in SPLITS}

        def encode_batch(work: tuple[Batch, dict[str, list[str]]]) -> tuple[Batch, dict[str, np.ndarray]]:
            batch, sides = work
            return batch, {split: encode(documents, segment) for split, documents in sides.items()}

        spec = spool.spec
        on_gpu = spec.segmenter == "ltp" and spec.ltp_device != "cpu"  # CUDA cannot be forked
        untaken = (kept(batch) for batch in batches if not self.path(batch).exists())
        encoded = ordered_map(encode_batch, untaken, 1 if on_gpu else spec.workers)
        total = sum(batch.characters for batch in batches)
        with closing(encoded), character_progress("Segmenting", total) as advance:
            for batch, sides in encoded:
                save_arrays(self.path(batch), sides)
                advance(batch.characters)

    def read(self, batch: Batch) -> dict[str, np.ndarray]:
        """The values that the batch adds to each split."""
        return load_arrays(self.path(batch))
