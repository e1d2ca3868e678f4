"""Which text each sample is: rows of a fixed number of characters, in an order that depends only on the seed.

Rows are measured in characters, not pieces. So they need no index, they are the same under every tokenizer,
and where a row ends says nothing about the characters that are masked in it.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np

from rpgcm.pretrain.corpus import DOCUMENT_START, WORD_START, Corpus, Stream
from runkit.errors import UserError

# A row's edge moves back by up to this many characters, to the start of a word.
_SNAP = 6
# The category mix is exact over every run of about this many samples.
_MIX_PERIOD = 10_000


def row_stride(length: int) -> int:
    """The mean characters in a row, such that no sequence exceeds `length` with its [CLS] and [SEP]."""
    return length - 2 - _SNAP


def shortened(row: np.ndarray, length: int) -> np.ndarray:
    """With its documents cut into sequences of at most `length`, their [CLS] and [SEP] included."""
    places = np.arange(len(row))
    in_document = places - np.maximum.accumulate(np.where(row & DOCUMENT_START, places, 0))
    return np.where(in_document % (length - 2), row, row | DOCUMENT_START)


class Rows:
    """Some streams cut into rows. Every character is in exactly one row."""

    def __init__(self, streams: Sequence[Stream], length: int) -> None:
        self.streams, self.stride = streams, row_stride(length)
        self.firsts = np.cumsum([0, *(-(-len(stream) // self.stride) for stream in streams)])

    def __len__(self) -> int:
        return int(self.firsts[-1])

    def __getitem__(self, index: int) -> np.ndarray:
        """The row's code points, with the corpus's flags."""
        which = int(np.searchsorted(self.firsts, index, side="right")) - 1
        stream, start = self.streams[which], int(index - self.firsts[which]) * self.stride
        return stream.read(_edge(stream, start), _edge(stream, start + self.stride))


def _edge(stream: Stream, position: int) -> int:
    if not 0 < position < len(stream):
        return position
    starts = stream.read(position - _SNAP, position + 1)[::-1] & WORD_START
    return position - int(starts.argmax())


class TrainingRows:
    """The endless sequence of training rows. Each category is reshuffled whenever it has been used up."""

    def __init__(self, corpus: Corpus, shares: Mapping[str, float] | None, length: int, seed: int) -> None:
        self.seed = seed
        self._orders: dict[int, tuple[int, np.ndarray]] = {}  # pool -> its latest epoch, and that order
        if shares is None:
            self.pools = [Rows([corpus.stream("train", name) for name in corpus.categories], length)]
            self.quotas = [1]
            return
        shares = {name: share for name, share in shares.items() if share}
        self.pools = [Rows([corpus.stream("train", name)], length) for name in shares]
        self.quotas = [max(round(share * _MIX_PERIOD), 1) for share in shares.values()]
        if empty := [name for name, pool in zip(shares, self.pools, strict=True) if not len(pool)]:
            raise UserError(f"data.mix gives a share to {', '.join(empty)}, which has no training text")

    def __getitem__(self, sample: int) -> np.ndarray:
        period, offset = divmod(sample, sum(self.quotas))
        schedule = _schedule(tuple(self.quotas), self.seed)
        pool, rank = (int(x) for x in schedule[:, offset])
        rows = self.pools[pool]
        epoch, index = divmod(period * self.quotas[pool] + rank, len(rows))
        return rows[int(self._order(pool, epoch)[index])]

    def _order(self, pool: int, epoch: int) -> np.ndarray:
        """Every loader worker has its own copy, so it is 4 bytes a row and earlier epochs are let go."""
        if pool not in self._orders or self._orders[pool][0] != epoch:
            order = np.arange(len(self.pools[pool]), dtype=np.uint32)
            np.random.default_rng([self.seed, pool, epoch]).shuffle(order)
            self._orders[pool] = epoch, order
        return self._orders[pool][1]


@lru_cache(maxsize=4)
def _schedule(quotas: tuple[int, ...], seed: int) -> np.ndarray:
    """[2, period]: the pool of each sample, and its rank among that pool's. Pools are evenly interleaved."""
    pools = np.repeat(np.arange(len(quotas)), quotas)
    ranks = np.concatenate([np.arange(quota) for quota in quotas])
    phase = np.random.default_rng(seed).random(len(quotas))
    return np.stack([pools, ranks])[:, np.argsort((ranks + phase[pools]) / np.array(quotas)[pools])]
