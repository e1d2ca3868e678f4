"""The first stage: every clean document and its hashes, written to the cache in numbered batches."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rpgcm.pretrain.corpus import duplicates
from rpgcm.pretrain.corpus.journal import DamagedWork, Journal
from rpgcm.pretrain.corpus.parallel import ordered_map
from rpgcm.pretrain.corpus.readers import Unused
from rpgcm.pretrain.corpus.reading import Cursor, Group, read_groups
from rpgcm.pretrain.corpus.spec import CorpusSpec
from runkit.progress import progress

COMMIT_BATCHES = 32
BANDS = [f"band-{band}" for band in range(duplicates.BANDS)]
AT_ONCE = 1 << 18


@dataclass(frozen=True)
class Batch:
    """Consecutive documents of one category."""

    number: int
    category: str
    span: slice  # their numbers in the whole corpus
    text: slice  # their bytes in the spool
    characters: int


class Spool:
    """`text` has a line for each document, and `batches` four integers for each batch.

    The other files have a record for each document. Its signature is there twice: whole, and band by band.
    """

    def __init__(self, spec: CorpusSpec, folder: Path) -> None:
        self.spec, self.folder = spec, folder
        self.journal = Journal(folder)

    def fill(self) -> None:
        """Read what has not been read. A full spool needs neither the sources nor a network."""
        state = self.journal.state
        start, no_han = Cursor(*state.get("cursor", ())), Counter(state.get("no_han", {}))
        if start.source == len(self.spec.active_sources):
            return
        removed = Counter(state.get("removed", {}))
        unused = Unused(
            fields=set(state.get("unused_fields", ())), tables=set(state.get("unused_tables", ()))
        )
        groups = read_groups(self.spec, start, unused)
        duplicates.folded_letters()  # made once, before the workers are forked
        packed = ordered_map(partial(_pack, self.spec.deduplicate == "near"), groups, self.spec.workers)
        with closing(packed), progress("Reading") as advance:
            for count, (group, files) in enumerate(packed, 1):
                for name, content in files.items():
                    self.journal.append(name, content)
                no_han.update(group.no_han)
                removed.update(group.removed)
                state.update(cursor=group.end, no_han=no_han, removed=removed, unsupported=unused.files)
                state.update(unused_fields=sorted(unused.fields), unused_tables=sorted(unused.tables))
                if count % COMMIT_BATCHES == 0:
                    self.journal.commit()
                advance(sum(map(len, group.documents)))
        self.journal.commit()

    def batches(self) -> list[Batch]:
        categories = [source.category for source in self.spec.active_sources.values()]
        table = np.frombuffer(self._bytes("batches", 0, self.journal.sizes["batches"]), "<i8").reshape(-1, 4)
        sources, characters = table[:, :2].T.tolist()
        spans, texts = (
            [slice(*ends) for ends in pairwise([0, *c])] for c in table[:, 2:].cumsum(0).T.tolist()
        )
        return [
            Batch(n, categories[source], spans[n], texts[n], characters[n])
            for n, source in enumerate(sources)
        ]

    def documents(self, batch: Batch) -> list[str]:
        return self._bytes("text", batch.text.start, batch.text.stop).decode().split("\n")[:-1]

    def values(self, name: str, span: slice) -> NDArray[np.uint64]:
        """Some documents' `lengths`, `digests` or keys in a band."""
        return np.frombuffer(self._bytes(name, 8 * span.start, 8 * span.stop), "<u8")

    def scan(self, name: str) -> Iterator[NDArray[np.uint64]]:
        """The `values` of all documents, a bounded number at a time."""
        total = self.journal.sizes[name] // 8
        return (self.values(name, slice(i, min(i + AT_ONCE, total))) for i in range(0, total, AT_ONCE))

    def signatures(self, numbers: NDArray[np.int64]) -> NDArray[np.uint16]:
        """Read one by one: a memory map would come to hold the whole file."""
        distinct, inverse = np.unique(numbers, return_inverse=True)
        rows = np.empty((len(distinct), duplicates.PERMUTATIONS), "<u2")
        with (self.folder / "signatures").open("rb", buffering=0) as file:
            for row, number in zip(rows, distinct.tolist(), strict=True):
                file.seek(number * row.nbytes)
                if file.readinto(row.data) != row.nbytes:
                    raise DamagedWork(file.name)
        return rows[inverse]

    def discard(self, *names: str) -> None:
        for name in names:
            (self.folder / name).unlink(missing_ok=True)

    def _bytes(self, name: str, start: int, stop: int) -> bytes:
        with (self.folder / name).open("rb") as file:
            file.seek(start)
            content = file.read(stop - start)
        if len(content) != stop - start:
            raise DamagedWork(file.name)
        return content


def _pack(sign: bool, group: Group) -> tuple[Group, dict[str, bytes]]:
    """What a group adds to each file of the spool."""
    if not (documents := group.documents):
        return group, {}
    text = ("\n".join(documents) + "\n").encode()
    lengths = np.array([len(document) for document in documents], "<u8")
    arrays = {
        "batches": np.array([group.source, lengths.sum(), len(documents), len(text)], "<i8"),
        "lengths": lengths,
        "digests": duplicates.digests(documents),
    }
    if sign:
        rows = duplicates.signatures(documents).astype("<u2")
        arrays |= {"signatures": rows, **dict(zip(BANDS, rows.view("<u8").T, strict=True))}
    return group, {"text": text} | {name: array.tobytes() for name, array in arrays.items()}
