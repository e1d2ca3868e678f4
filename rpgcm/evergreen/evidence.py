"""Each option's evidence: the sentence nearest to it, that sentence's neighbours, and a share of the rest."""

import json
import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from closeread.passages import sentences
from closeread.questions import Question
from rpgcm.embedding import Embedder
from rpgcm.encoders import Encoder
from runkit.files.cache import cached, fingerprint

log = logging.getLogger(__name__)

CACHE_VERSION = 1

Similarities = NDArray[np.float64]  # [options, sentences]


class Selector:
    """Cosines between the [CLS] vectors of an encoder that is not trained. They are cached on disk."""

    def __init__(self, encoder: Encoder, device: torch.device) -> None:
        self.encoder, self._embed = encoder, Embedder(encoder, device, "cls").embed
        # The last one and its vectors, since a passage's questions follow one another.
        self._passage: tuple[str, NDArray[np.float32]] | None = None

    def compare(self, questions: Sequence[Question]) -> list[Similarities]:
        found = []
        for number, question in enumerate(questions, 1):
            key = fingerprint(CACHE_VERSION, self.encoder.signature, question.passage, question.options)
            folder = cached(f"evidence/{key[:2]}/{key}", partial(self._save, question))
            found.append(np.array(json.loads((folder / "cosines.json").read_bytes())))
            if number % 200 == 0 and self._passage:
                log.info("Evidence for %d of %d questions", number, len(questions))
        return found

    def _save(self, question: Question, folder: Path) -> None:
        if not self._passage or self._passage[0] != question.passage:
            self._passage = question.passage, self._embed(sentences(question.passage))
        cosines = self._embed(question.options) @ self._passage[1].T
        (folder / "cosines.json").write_text(json.dumps(cosines.tolist()))


def share_out(similarities: Similarities, sizes: Sequence[int], rooms: Sequence[int]) -> list[list[int]]:
    """The sentences of each option's branch, in the passage's order.

    An option always gets its nearest sentence, and the one before and after if they fit its room, in tokens.
    Every other sentence goes to the option that is most like it and has room, the closest matches first.
    """
    branches: list[set[int]] = [set() for _ in rooms]
    left = list(rooms)

    def give(option: int, sentence: int) -> None:
        branches[option].add(sentence)
        left[option] -= sizes[sentence]

    if not sizes:
        return [[] for _ in rooms]
    for option, nearest in enumerate(similarities.argmax(1).tolist()):
        give(option, nearest)
        for neighbour in (nearest - 1, nearest + 1):
            if 0 <= neighbour < len(sizes) and sizes[neighbour] <= left[option]:
                give(option, neighbour)
    placed = set().union(*branches)
    for pair in np.argsort(-similarities, axis=None, kind="stable").tolist():
        option, sentence = divmod(pair, len(sizes))
        if sentence not in placed and sizes[sentence] <= left[option]:
            give(option, sentence)
            placed.add(sentence)
    return [sorted(branch) for branch in branches]
