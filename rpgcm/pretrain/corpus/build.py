"""Preparing a corpus: read and clean into a spool, choose each document's fate, then segment and write."""

import json
import logging
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rpgcm.hanzi.strokes import HAN
from rpgcm.pretrain.corpus import cleaning, duplicates, store
from rpgcm.pretrain.corpus.parallel import ordered_map
from rpgcm.pretrain.corpus.progress import character_progress
from rpgcm.pretrain.corpus.segmenters import Segmenter, encode, load_segmenter
from rpgcm.pretrain.corpus.sources import folder_state, identify, open_source
from rpgcm.pretrain.corpus.spec import CorpusSpec
from rpgcm.pretrain.corpus.store import CODE_POINT, SPLITS, Corpus, StreamWriter
from runkit.cache import build_once, cache_root, fingerprint
from runkit.errors import UserError, first_line

log = logging.getLogger(__name__)

BATCH_CHARACTERS = 1 << 17
FATES = ("train", "heldout", "exact_duplicate", "near_duplicate")
TRAIN, HELDOUT, EXACT_DUPLICATE, NEAR_DUPLICATE = range(len(FATES))


@dataclass(frozen=True)
class Batch:
    """Consecutive clean documents of one category, spooled one to a line."""

    path: Path
    category: str
    span: slice  # their numbers in the whole corpus

    def read(self) -> list[str]:
        return self.path.read_text(encoding="utf-8").split("\n")


def find_corpus(spec: CorpusSpec) -> Corpus | None:
    """The corpus that `spec` describes, if it has been prepared. Nothing is downloaded or written."""
    folder = _folder(spec)
    return Corpus(folder) if folder.exists() else None


def prepare_corpus(spec: CorpusSpec) -> Corpus:
    """The corpus that `spec` describes, built on first use."""
    folder = _folder(spec)
    try:
        corpus = Corpus(build_once(folder, lambda scratch: _Builder(spec, scratch).run()))
    except OSError as error:  # the readers report their own, so this is the cache's disk
        raise UserError(
            f"{folder}: cannot be written ({first_line(error)}): free some space, or set RPGCM_CACHE"
        ) from error
    for category, share in (spec.shares or {}).items():
        if share and not len(corpus.stream("train", category)):
            raise UserError(f"All of {category} repeats earlier sources: set data.mix.{category}=0")
    if spec.heldout and not corpus.stats["kept"]["heldout"]["documents"]:
        log.warning("Nothing is held out, since no category has a second document: there is no validation")
    return corpus


def _folder(spec: CorpusSpec) -> Path:
    sources = [identify(spec, source) for source in spec.active_sources.values()]
    model = folder_state(spec.ltp_model) if spec.segmenter == "ltp" else None
    return cache_root() / "corpora" / fingerprint(store.FORMAT_VERSION, _settings(spec), sources, model)


def _settings(spec: CorpusSpec) -> dict[str, Any]:
    """The settings, other than the sources, that change what is stored."""
    keys = {"segmenter", "heldout", "max_document_characters", "deduplicate"}
    keys |= {"ltp_model"} if spec.segmenter == "ltp" else set()
    keys |= {"near_threshold"} if spec.deduplicate == "near" else set()
    return spec.model_dump(include=keys)


class _Builder:
    def __init__(self, spec: CorpusSpec, folder: Path) -> None:
        self.spec = spec
        self.folder = folder
        self.spool = folder / "spool"
        self.signatures = duplicates.SignatureFiles(self.spool)
        self.unsupported: Counter[str] = Counter()
        self.characters_read = 0
        self.tally = {fate: {"documents": 0, "characters": 0} for fate in (*FATES, "no_han")}

    def run(self) -> None:
        segment = load_segmenter(self.spec)  # first, so that a missing model fails before hours of reading
        self.spool.mkdir()
        batches, digests = self._read()
        fates = self._choose(batches, digests)
        manifest = {
            "format_version": store.FORMAT_VERSION,
            "settings": _settings(self.spec),
            "sources": {name: s.model_dump(mode="json") for name, s in self.spec.active_sources.items()},
            "categories": self.spec.categories,
            "stats": {
                "kept": {fate: self.tally[fate] for fate in SPLITS},
                "dropped": {fate: tally for fate, tally in self.tally.items() if fate not in SPLITS},
                "unsupported_files": self.unsupported,
            },
            **self._write(batches, fates, segment),
        }
        shutil.rmtree(self.spool)
        text = json.dumps(manifest, ensure_ascii=False, indent=1)
        (self.folder / store.MANIFEST).write_text(text, encoding="utf-8", errors="backslashreplace")
        log.info("Documents: %s", ", ".join(f"{t['documents']:,} {fate}" for fate, t in self.tally.items()))

    def _count(self, fate: str, document: str) -> None:
        self.tally[fate]["documents"] += 1
        self.tally[fate]["characters"] += len(document)

    def _documents(self) -> Iterator[tuple[str, list[str]]]:
        """Clean documents, a category and about `BATCH_CHARACTERS` at a time."""
        sources = self.spec.active_sources
        opened = {name: open_source(self.spec, source, self.unsupported) for name, source in sources.items()}
        size = self.spec.max_document_characters
        for name, source in sources.items():
            group: list[str] = []
            total = yielded = 0
            for document in (piece for text in opened[name] for piece in cleaning.documents(text, size)):
                if not HAN.search(document):
                    self._count("no_han", document)
                    continue
                group.append(document)
                total += len(document)
                if source.max_characters and total >= source.max_characters:
                    break
                if total - yielded >= BATCH_CHARACTERS:
                    yield source.category, group
                    group, yielded = [], total
            if not total:
                raise UserError(f"{source.path or f'data.sources.{name}'}: holds no Chinese text")
            if group:
                yield source.category, group

    def _read(self) -> tuple[list[Batch], NDArray[np.uint64]]:
        """Spool the documents and hash them."""
        batches: list[Batch] = []

        def spooled() -> Iterator[Batch]:
            for category, group in self._documents():
                first = batches[-1].span.stop if batches else 0
                batch = Batch(self.spool / f"{len(batches)}.txt", category, slice(first, first + len(group)))
                batch.path.write_text("\n".join(group), encoding="utf-8")
                batches.append(batch)
                yield batch

        def sign(batch: Batch) -> tuple[NDArray[np.uint64], NDArray[np.uint16] | None, int]:
            group = batch.read()
            rows = duplicates.signatures(group) if self.spec.deduplicate == "near" else None
            return duplicates.digests(group), rows, sum(map(len, group))

        digests = []
        with character_progress("Reading") as advance:
            for hashes, rows, characters in ordered_map(sign, spooled(), self.spec.workers):
                digests.append(hashes)
                if rows is not None:
                    self.signatures.append(rows)
                self.characters_read += characters
                advance(characters)
        return batches, np.concatenate(digests)

    def _choose(self, batches: list[Batch], digests: NDArray[np.uint64]) -> NDArray[np.uint8]:
        """Each document's fate. Copies go first, so that none of a held-out document stays in training."""
        fates = np.full(len(digests), TRAIN, np.uint8)
        if self.spec.deduplicate == "near":
            fates[self.signatures.near_duplicates(self.spec.near_threshold)] = NEAR_DUPLICATE
        if self.spec.deduplicate != "none":
            fates[duplicates.repeats(digests)[0]] = EXACT_DUPLICATE
        for category in self.spec.categories:
            members = np.r_[tuple(batch.span for batch in batches if batch.category == category)]
            members = members[fates[members] == TRAIN]
            fates[members[is_heldout(digests[members], self.spec.heldout)]] = HELDOUT
        return fates

    def _write(self, batches: list[Batch], fates: NDArray[np.uint8], segment: Segmenter) -> dict[str, Any]:
        """Segment the documents that are kept into shards, and return the manifest's entries for them."""

        def encode_batch(batch: Batch) -> list[NDArray[np.uint32]]:
            pairs = list(zip(batch.read(), fates[batch.span], strict=True))
            return [encode([d for d, fate in pairs if fate == side], segment) for side in (TRAIN, HELDOUT)]

        writers = {
            split: {
                c: StreamWriter(self.folder / split / c, store.SHARD_CHARACTERS) for c in self.spec.categories
            }
            for split in SPLITS
        }
        counts = np.zeros(CODE_POINT + 1, np.int64)
        on_gpu = self.spec.segmenter == "ltp" and self.spec.ltp_device != "cpu"  # CUDA cannot be forked
        encoded = ordered_map(encode_batch, batches, 1 if on_gpu else self.spec.workers)
        with closing(encoded), character_progress("Segmenting", self.characters_read) as advance:
            for batch, sides in zip(batches, encoded, strict=True):
                for split, values in zip(SPLITS, sides, strict=True):
                    writers[split][batch.category].write(values)
                np.add.at(counts, sides[TRAIN] & CODE_POINT, 1)
                group = batch.read()
                for document, fate in zip(group, fates[batch.span], strict=True):
                    self._count(FATES[fate], document)
                batch.path.unlink()
                advance(sum(map(len, group)))
        return {
            "shard_characters": store.SHARD_CHARACTERS,
            "lengths": {split: {c: w.length for c, w in writers[split].items()} for split in SPLITS},
            "character_counts": {chr(point): int(counts[point]) for point in np.flatnonzero(counts)},
        }


def is_heldout(digests: NDArray[np.uint64], fraction: float) -> NDArray[np.bool_]:
    """Hold out the hashes in the lowest `fraction` of their range, but never none or all of several."""
    if not fraction or not len(digests):
        return np.zeros(len(digests), bool)
    return ((digests < int(fraction * 2**64)) | (digests == digests.min())) & (digests != digests.max())
