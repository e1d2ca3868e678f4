"""Vectors for characters from the company that they keep, to start a model that has no backbone.

From random rows, a model spends thousands of steps on learning which characters are alike. Counting
neighbours tells it much of that in seconds.
"""

from pathlib import Path

import numpy as np
import torch
from scipy.sparse import csr_array, diags_array, hstack
from torch import Tensor
from torch.nn import functional as F

from rpgcm.pretrain.corpus import CODE_POINT, Corpus
from rpgcm.tokenization.vocabulary import Vocabulary
from runkit.files.cache import cached, fingerprint

_VERSION = 1  # of the method, for the cache
_CHARACTERS, _CHUNK = 2**23, 2**14  # of a larger corpus, evenly spaced chunks are counted
_BOTH_SIDES = ((2,), (3, 4, 5, 6, 8))  # distances that count as one context; 1 is counted for each side
_SMOOTHING = 2.0  # added to a pair's expected count, so that one chance meeting says little
_FREQUENCY_POWER = 0.25  # gives common characters more of the dimensions
_SINGULAR_POWER = 0.75
_SPARE_DIMENSIONS, _ITERATIONS = 16, 2


def context_vectors(corpus: Corpus, vocabulary: Vocabulary, size: int) -> Tensor:
    """[classes, size], of unit length. A character that was not counted gets a random vector.

    They are cached. Ranks that each worked them out could differ, since an SVD's signs depend on rounding.
    """

    def build(folder: Path) -> None:
        np.save(folder / "vectors.npy", _count(corpus, vocabulary, size, torch.Generator().manual_seed(0)))

    key = fingerprint(_VERSION, corpus.signature(), vocabulary.tokens[: vocabulary.num_classes], size)
    return torch.from_numpy(np.load(cached(f"contexts/{key}", build) / "vectors.npy"))


def _count(corpus: Corpus, vocabulary: Vocabulary, size: int, generator: torch.Generator) -> Tensor:
    classes, count = vocabulary.classes(_sample(corpus) & CODE_POINT), vocabulary.num_classes

    def pairs(distance: int) -> csr_array:
        first, second = classes[:-distance], classes[distance:]
        return csr_array((np.ones(len(first), np.float32), (first, second)), shape=(count, count))

    adjacent = pairs(1)
    further = [sum(map(pairs, distances), csr_array((count, count))) for distances in _BOTH_SIDES]
    contexts = hstack([*map(_association, (adjacent, adjacent.T, *(x + x.T for x in further)))])
    weights = np.bincount(classes, minlength=count) ** _FREQUENCY_POWER
    vectors = _leading_directions(
        (diags_array(weights) @ contexts).astype(np.float32).tocsr(), size, generator
    )
    vectors[weights == 0] = 0
    # A random rotation spreads the large directions over all dimensions.
    vectors = F.normalize(vectors) @ torch.linalg.qr(torch.randn(size, size, generator=generator))[0]
    return F.normalize(vectors + 0.01 * F.normalize(torch.randn(count, size, generator=generator)))


def _sample(corpus: Corpus) -> np.ndarray:
    streams = [corpus.stream("train", category) for category in corpus.categories]
    stride = max(_CHUNK * sum(map(len, streams)) // _CHARACTERS, _CHUNK)
    chunks = [stream.read(at, at + _CHUNK) for stream in streams for at in range(0, len(stream), stride)]
    return np.concatenate(chunks)


def _association(pairs: csr_array) -> csr_array:
    """A smooth form of positive pointwise mutual information."""
    table = pairs.tocoo()
    rows, columns = table.sum(1), table.sum(0)
    expected = rows[table.row] * columns[table.col] / rows.sum()
    weights = (columns[table.col] / columns.mean()) ** _FREQUENCY_POWER
    return csr_array((np.log1p(table.data / (expected + _SMOOTHING)) * weights, table.coords), table.shape)


def _leading_directions(matrix: csr_array, size: int, generator: torch.Generator) -> Tensor:
    """A randomised SVD, less its first direction, which only tells common characters from rare ones."""
    basis = torch.randn(matrix.shape[0], size + _SPARE_DIMENSIONS, generator=generator)
    for _ in range(_ITERATIONS):
        basis = torch.linalg.qr(torch.from_numpy(matrix @ (matrix.T @ basis.numpy())))[0]
    projected = torch.from_numpy(matrix.T @ basis.numpy())
    squares, directions = torch.linalg.eigh(projected.T @ projected)
    vectors = (basis @ directions * squares.clamp(min=0) ** (_SINGULAR_POWER / 2))[:, -size - 1 : -1]
    return F.pad(vectors, (0, size - vectors.shape[1]))
