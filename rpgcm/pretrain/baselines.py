"""Count-based models, scored on the very characters that validation scores.

They get two advantages over the model: they are told that the answer is Han, and they see its true
neighbours even where those are masked.
"""

import numpy as np
from scipy.sparse import csr_array

from rpgcm.hanzi.strokes import is_han
from rpgcm.pretrain.corpus import CODE_POINT, DOCUMENT_START, Corpus
from rpgcm.pretrain.datasets import ValidationBatches
from rpgcm.tokenization.vocabulary import CLS, FIRST_CHARACTER, UNK, Vocabulary

_CHUNK = 1 << 22


def score_baselines(
    corpus: Corpus, vocabulary: Vocabulary, validation: ValidationBatches
) -> dict[str, float]:
    """Loss and top-1 accuracy of a unigram model, a bigram model, and the same read from both sides."""
    pairs = _count_pairs(corpus, vocabulary)
    by_second = pairs.T.tocsr()
    han = np.array(
        [False] * FIRST_CHARACTER + [is_han(c) for c in vocabulary.spellings][: vocabulary.predicted]
    )
    han[UNK] = True
    unigram = (pairs.sum(0) + 1) / (pairs.sum() + pairs.shape[0])
    # Witten-Bell smoothing, which has nothing to tune: back off in proportion to the distinct successors.
    successors = np.diff(pairs.indptr) + 1
    totals = pairs.sum(1) + successors

    results: dict[str, list[tuple[float, bool]]] = {"unigram": [], "bigram": [], "two_sided_bigram": []}
    for index in validation.chosen:
        row, scored = validation.scored(index)
        before, classes = _with_previous(row, vocabulary)
        ends = np.append((row[1:] & DOCUMENT_START) != 0, True)
        for i in scored.nonzero()[0]:
            bigram = _dense_row(pairs, before[i]) + successors[before[i]] * unigram
            following = (
                1
                if ends[i]
                else (_dense_row(by_second, classes[i + 1]) + successors * unigram[classes[i + 1]]) / totals
            )
            for name, weights in zip(results, (unigram, bigram, bigram * following), strict=True):
                weights = weights * han
                right = classes[i] != UNK and weights.argmax() == classes[i]
                results[name].append((-np.log(weights[classes[i]] / weights.sum()), right))
    return {
        f"{name}/han_{metric}": float(value)
        for name, rows in results.items()
        if rows
        for metric, value in zip(("loss", "accuracy"), np.mean(rows, axis=0), strict=True)
    }


def _count_pairs(corpus: Corpus, vocabulary: Vocabulary) -> csr_array:
    """[classes, classes]: how often each character follows each other in the training split."""
    shape = (vocabulary.num_classes,) * 2
    pairs = csr_array(shape)
    for category in corpus.categories:
        stream = corpus.stream("train", category)
        for start in range(0, len(stream), _CHUNK):
            before, classes = _with_previous(stream.read(start, start + _CHUNK), vocabulary)
            pairs += csr_array((np.ones(len(classes)), (before, classes)), shape=shape)
    return pairs


def _with_previous(row: np.ndarray, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    classes = vocabulary.classes(row & CODE_POINT)
    return np.where(row & DOCUMENT_START, CLS, np.append(CLS, classes[:-1])), classes


def _dense_row(matrix: csr_array, index: int) -> np.ndarray:
    dense = np.zeros(matrix.shape[1])
    span = slice(matrix.indptr[index], matrix.indptr[index + 1])
    dense[matrix.indices[span]] = matrix.data[span]
    return dense
