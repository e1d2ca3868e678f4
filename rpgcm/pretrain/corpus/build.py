"""Finding a corpus in the cache, and preparing it there, alone or with processes on other machines."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from rpgcm.pretrain.corpus import store
from rpgcm.pretrain.corpus.journal import DamagedWork
from rpgcm.pretrain.corpus.punctuating import PunctuatorLoader, open_punctuator
from rpgcm.pretrain.corpus.segmenters import load_segmenter
from rpgcm.pretrain.corpus.sources import folder_state, identify
from rpgcm.pretrain.corpus.spec import CorpusSpec
from rpgcm.pretrain.corpus.store import Corpus
from rpgcm.pretrain.corpus.work import Work, work_folder
from runkit.errors import UserError, writing
from runkit.files.cache import cache_root, fingerprint, locked
from runkit.files.text_files import BadInput

log = logging.getLogger(__name__)

# Of the rules by which texts become a corpus. The first left out commentary, and split whole documents.
_RULES_VERSION = 2


def find_corpus(spec: CorpusSpec) -> Corpus | None:
    """The corpus that `spec` describes, if any release has prepared it. Nothing is downloaded or written."""
    if spec.prepared:
        return _checked(spec, _open_prepared(spec, spec.prepared))
    return next((_checked(spec, Corpus(folder)) for folder in _folders(spec) if folder.exists()), None)


def find_for_run(spec: CorpusSpec, signature: str | None) -> Corpus | None:
    """As `find_corpus`, but an earlier release's serves only a run that recorded its `signature`."""
    if spec.prepared:
        return find_corpus(spec)
    current, earlier = _folders(spec)
    if earlier.exists() and (corpus := Corpus(earlier)).signature() == signature:
        return _checked(spec, corpus)
    if current.exists():
        return _checked(spec, Corpus(current))
    if earlier.exists():
        log.info(
            "Release 0.1.0 prepared this corpus, and held-out passages may be in its training split, "
            "so it is prepared again. To use it as it is, set data.prepared=%s",
            earlier,
        )
    return None


def prepare_corpus(spec: CorpusSpec, load_punctuator: PunctuatorLoader | None = None) -> Corpus:
    """The corpus that `spec` describes, after doing whatever of its preparation is still to do."""
    corpus = prepare_share(spec, 0, 1, load_punctuator)
    assert corpus is not None
    return corpus


def prepare_share(
    spec: CorpusSpec, shard: int, shards: int, load_punctuator: PunctuatorLoader | None = None
) -> Corpus | None:
    """Do one of `shards` shares of the preparation. Returns the corpus, unless others are outstanding."""
    if spec.prepared:
        return _checked(spec, _open_prepared(spec, spec.prepared))
    folder = _folders(spec)[0]
    if not folder.exists():  # no lock, so that a read-only cache works
        # The ranks of a training job would all take the same share, so they take turns.
        turn = locked(folder.with_name(f"{folder.name}.whole")) if shards == 1 else nullcontext()
        with _explaining(folder), turn:
            if not folder.exists() and not _build(spec, folder, shard, shards, load_punctuator):
                return None
    shutil.rmtree(work_folder(folder), ignore_errors=True)
    return _checked(spec, Corpus(folder))


def _build(
    spec: CorpusSpec, folder: Path, shard: int, shards: int, load_punctuator: PunctuatorLoader | None
) -> bool:
    """Whether the corpus is complete. No process waits for one that has not started."""
    segmenter = load_segmenter(spec)  # first, so that a missing model fails before hours of reading
    punctuate = open_punctuator(spec, load_punctuator)
    with locked(folder):
        if folder.exists():
            return True
        try:
            work = Work(spec, folder)
        except BadInput:  # mended input is another corpus, which could not use this work
            shutil.rmtree(work_folder(folder), ignore_errors=True)
            raise
        share = [batch for batch in work.outstanding() if batch.number % shards == shard]
    log.info("Segmenting %d of the corpus's %d batches", len(share), len(work.batches))
    work.segment(share, segmenter, punctuate)
    with locked(folder):
        if folder.exists():
            return True
        if not (outstanding := work.outstanding()):
            work.finish()
            return True
    others = sorted({batch.number % shards for batch in outstanding})
    if shard in others:
        raise DamagedWork(work.segments.folder)
    log.info(
        "Shard %d of %d is done. Outstanding: %d batch(es), of shard(s) %s. The last completes the corpus.",
        *(shard, shards, len(outstanding), ",".join(map(str, others))),
    )
    return False


@contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    """The readers report their own faults, so what is left is the cache's."""
    work = work_folder(folder)
    with writing(folder, "the same command resumes, and RPGCM_CACHE can name another folder"):
        try:
            yield
        except DamagedWork as error:
            raise UserError(f"{error}: damaged: delete {work} and prepare again") from error
        except FileNotFoundError as error:
            if not str(error.filename).startswith(str(work)):
                raise
            raise UserError(f"{error.filename}: missing: delete {work} and prepare again") from error


def _folders(spec: CorpusSpec) -> tuple[Path, Path]:
    """In the cache: today's, and that of the first rules."""
    sources = [identify(spec, source) for source in spec.active_sources.values()]
    model = folder_state(spec.ltp_model) if spec.segmenter == "ltp" else None
    parts = [
        spec.stored_settings,
        sources,
        model,
        *([folder_state(str(spec.punctuator))] if spec.punctuator else []),
    ]
    root = cache_root() / "corpora"
    return root / fingerprint(store.FORMAT_VERSION, *parts, _RULES_VERSION), root / fingerprint(1, *parts)


def _open_prepared(spec: CorpusSpec, folder: Path) -> Corpus:
    """A run records its config, so that must say how the corpus was made."""
    corpus = Corpus(folder)
    wanted = spec.stored_settings | {"categories": spec.categories}
    unset = dict.fromkeys(["punctuator", "commentary"])
    for key, value in (unset | corpus.settings | {"categories": corpus.categories}).items():
        if wanted.get(key) != value:
            raise UserError(
                f"{folder}: was prepared with {key}={value}, not {wanted.get(key)}: "
                "give data.prepared together with the overrides that it was prepared with"
            )
    return corpus


def _checked(spec: CorpusSpec, corpus: Corpus) -> Corpus:
    for category, share in (spec.shares or {}).items():
        if share and not len(corpus.stream("train", category)):
            raise UserError(f"All of {category} repeats earlier sources: set data.mix.{category}=0")
    if spec.heldout and not corpus.stats["kept"]["heldout"]["documents"]:
        log.warning(
            "Nothing is held out, since no category has two different documents: there is no validation"
        )
    return corpus
