"""The second stage: whether each document trains, is held out, or is dropped as a copy."""

import logging
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rpgcm.pretrain.corpus.journal import load_arrays, save_arrays
from rpgcm.pretrain.corpus.repeats import repeats
from rpgcm.pretrain.corpus.spool import BANDS, Batch, Spool

log = logging.getLogger(__name__)

FATES = ("train", "heldout", "exact_duplicate", "near_duplicate")
TRAIN, HELDOUT, EXACT_DUPLICATE, NEAR_DUPLICATE = range(len(FATES))
_COMPARED_AT_ONCE = 1 << 14

Fates = NDArray[np.uint8]


def choose_fates(spool: Spool, batches: list[Batch], work: Path) -> Fates:
    """Copies go first, so that none of a held-out document stays in training. Each pass is saved."""
    hashes = {"near": ["digests", *BANDS], "exact": ["digests"], "none": []}[spool.spec.deduplicate]
    passes = [*hashes, "split"]
    fates, done = np.full(batches[-1].span.stop, TRAIN, np.uint8), 0
    if (path := work / "fates.npz").exists():
        saved = load_arrays(path)
        fates, done = saved["fates"], int(saved["passes"])
    if done < len(passes):
        log.info("Choosing among %s documents", f"{len(fates):,}")
    for number, name in enumerate(passes[done:], done + 1):
        if name == "split":
            for category in spool.spec.categories:
                _hold_out(spool, [batch.span for batch in batches if batch.category == category], fates)
        else:
            _drop_copies(spool, name, fates, work / "keys")
        save_arrays(path, {"fates": fates, "passes": number})
    spool.discard("digests", "signatures", *BANDS)
    return fates


def _drop_copies(spool: Spool, name: str, fates: Fates, scratch: Path) -> None:
    """Compare each document with the first that has the same digest, or the same key in a band."""
    for later, earlier in repeats(spool.scan(name), len(fates), scratch):
        if name == "digests":
            fates[later] = EXACT_DUPLICATE
            continue
        pairs = np.stack([later, earlier])[:, fates[later] == TRAIN]
        for start in range(0, pairs.shape[1], _COMPARED_AT_ONCE):
            copies, originals = pairs[:, start : start + _COMPARED_AT_ONCE]
            similarity = (spool.signatures(copies) == spool.signatures(originals)).mean(axis=1)
            fates[copies[similarity >= spool.spec.near_threshold]] = NEAR_DUPLICATE


def _hold_out(spool: Spool, spans: list[slice], fates: Fates) -> None:
    """Hold out the digests in the lowest fraction of their range, but never none or all of several."""
    if not (fraction := spool.spec.heldout):
        return
    lowest, highest = np.uint64(2**64 - 1), np.uint64(0)
    for span in spans:
        kept = spool.values("digests", span)[fates[span] == TRAIN]
        lowest, highest = kept.min(initial=lowest), kept.max(initial=highest)
    for span in spans:
        digests = spool.values("digests", span)
        chosen = ((digests < int(fraction * 2**64)) | (digests == lowest)) & (digests != highest)
        fates[span][chosen & (fates[span] == TRAIN)] = HELDOUT


def tally(spool: Spool, fates: Fates) -> dict[str, dict[str, int]]:
    """The documents and characters of each fate."""
    totals, start = np.zeros((len(FATES), 2), np.int64), 0
    for lengths in spool.scan("lengths"):
        chunk = fates[start : start + len(lengths)]
        for fate in range(len(FATES)):
            totals[fate] += np.count_nonzero(chunk == fate), int(lengths[chunk == fate].sum())
        start += len(lengths)
    return {f: {"documents": d, "characters": c} for f, (d, c) in zip(FATES, totals.tolist(), strict=True)}
