"""The second stage: whether each document trains, is held out, or is dropped as a copy."""

import logging
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rpgcm.pretrain.corpus.journal import load_arrays, save_arrays
from rpgcm.pretrain.corpus.overlap import passage_hashes, without_shared
from rpgcm.pretrain.corpus.repeats import repeats
from rpgcm.pretrain.corpus.spool import BANDS, Batch, Spool

log = logging.getLogger(__name__)

STATUSES = ("train", "heldout", "exact_duplicate", "near_duplicate")
TRAIN, HELDOUT, EXACT_DUPLICATE, NEAR_DUPLICATE = range(len(STATUSES))
HELDOUT_PASSAGES = "heldout.npz"  # in the work's folder
_COMPARED_AT_ONCE = 1 << 14

Statuses = NDArray[np.uint8]


def choose_statuses(spool: Spool, batches: list[Batch], work: Path) -> Statuses:
    """Copies go first, so that none of a held-out document stays in training. Each pass is saved."""
    hashes = {"near": ["digests", *BANDS], "exact": ["digests"], "none": []}[spool.spec.deduplicate]
    passes = [*hashes, "split"]
    statuses, done = np.full(batches[-1].span.stop, TRAIN, np.uint8), 0
    if (path := work / "statuses.npz").exists():
        saved = load_arrays(path)
        statuses, done = saved["statuses"], int(saved["passes"])
    if done < len(passes):
        log.info("Choosing among %s documents", f"{len(statuses):,}")
    for number, name in enumerate(passes[done:], done + 1):
        if name == "split":
            for category in spool.spec.categories:
                own = [batch for batch in batches if batch.category == category]
                _hold_out(spool, [batch.span for batch in own], statuses)
                _leave_some_to_train(spool, own, statuses)
            held = passage_hashes(with_status(spool, batch, statuses, HELDOUT) for batch in batches)
            save_arrays(work / HELDOUT_PASSAGES, {"hashes": held})
        else:
            _drop_copies(spool, name, statuses, work / "keys")
        save_arrays(path, {"statuses": statuses, "passes": number})
    spool.discard("digests", "signatures", *BANDS)
    return statuses


def _drop_copies(spool: Spool, name: str, statuses: Statuses, scratch: Path) -> None:
    """Compare each document with the first that has the same digest, or the same key in a band."""
    for later, earlier in repeats(spool.scan(name), len(statuses), scratch):
        if name == "digests":
            statuses[later] = EXACT_DUPLICATE
            continue
        pairs = np.stack([later, earlier])[:, statuses[later] == TRAIN]
        for start in range(0, pairs.shape[1], _COMPARED_AT_ONCE):
            copies, originals = pairs[:, start : start + _COMPARED_AT_ONCE]
            similarity = (spool.signatures(copies) == spool.signatures(originals)).mean(axis=1)
            statuses[copies[similarity >= spool.spec.near_threshold]] = NEAR_DUPLICATE


def _hold_out(spool: Spool, spans: list[slice], statuses: Statuses) -> None:
    """Hold out the digests in the lowest fraction of their range, but never none or all of several."""
    if not (fraction := spool.spec.heldout):
        return
    lowest, highest = np.uint64(2**64 - 1), np.uint64(0)
    for span in spans:
        kept = spool.values("digests", span)[statuses[span] == TRAIN]
        lowest, highest = kept.min(initial=lowest), kept.max(initial=highest)
    for span in spans:
        digests = spool.values("digests", span)
        chosen = ((digests < int(fraction * 2**64)) | (digests == lowest)) & (digests != highest)
        statuses[span][chosen & (statuses[span] == TRAIN)] = HELDOUT


def _leave_some_to_train(spool: Spool, batches: list[Batch], statuses: Statuses) -> None:
    """A held-out document may hold all the others of a small category, as a short book does its chapters."""
    held = passage_hashes(with_status(spool, batch, statuses, HELDOUT) for batch in batches)
    if not any(without_shared(with_status(spool, batch, statuses, TRAIN), held) for batch in batches):
        for batch in batches:
            statuses[batch.span][statuses[batch.span] == HELDOUT] = TRAIN


def with_status(spool: Spool, batch: Batch, statuses: Statuses, status: int) -> list[str]:
    chosen = statuses[batch.span] == status
    return list(compress(spool.documents(batch), chosen)) if chosen.any() else []


def tally(spool: Spool, statuses: Statuses) -> dict[str, dict[str, int]]:
    """The documents and characters of each status."""
    totals, start = np.zeros((len(STATUSES), 2), np.int64), 0
    for lengths in spool.scan("lengths"):
        chunk = statuses[start : start + len(lengths)]
        for status in range(len(STATUSES)):
            totals[status] += np.count_nonzero(chunk == status), int(lengths[chunk == status].sum())
        start += len(lengths)
    return {f: {"documents": d, "characters": c} for f, (d, c) in zip(STATUSES, totals.tolist(), strict=True)}
