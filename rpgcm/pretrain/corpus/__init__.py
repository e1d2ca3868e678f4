"""From raw text to memory-mapped code points with word and document boundaries. See docs/corpus.md."""

from rpgcm.pretrain.corpus.build import find_corpus, find_for_run, prepare_corpus, prepare_share
from rpgcm.pretrain.corpus.sources import fetch_sources
from rpgcm.pretrain.corpus.spec import CorpusSpec
from rpgcm.pretrain.corpus.store import CODE_POINT, DOCUMENT_START, WORD_START, Corpus, Stream

__all__ = [
    "CODE_POINT",
    "DOCUMENT_START",
    "WORD_START",
    "Corpus",
    "CorpusSpec",
    "Stream",
    "fetch_sources",
    "find_corpus",
    "find_for_run",
    "prepare_corpus",
    "prepare_share",
]
