"""Examples for phonetic-loan discrimination: a loan in its sentence, its original, and hard negatives."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rpgcm.hanzi.loans import Loan
from rpgcm.hanzi.readings import readings, simplified
from rpgcm.hanzi.strokes import is_han
from rpgcm.pretrain.batch import Example
from rpgcm.pretrain.masking import Masker, Role
from rpgcm.tokenization.vocabulary import PAD, code_points

_CONTEXT = 30  # characters kept on each side of the loan
_MAX_PIECES = 6  # of a candidate; the glyph and pinyin of these show the whole character in any case
_COMMON = 6000  # negatives are common characters, or rarity alone would give them away


class LoanExamples:
    """Negatives sound (tone aside) or look like the loan, and are never among its known originals."""

    def __init__(self, loans: Sequence[Loan], masker: Masker, negatives: int) -> None:
        self.masker, self.negatives = masker, negatives
        self.train = [loan for loan in loans if not loan.held_out]
        self.heldout = [loan for loan in loans if loan.held_out]

        lexicon, vocabulary = masker.lexicon, masker.lexicon.vocabulary
        common = [c for c in vocabulary.spellings if is_han(c)][:_COMMON]
        rank = {character: index for index, character in enumerate(common)}
        by_sound = defaultdict(list)
        for character in common:
            for sound in _sounds(character):
                by_sound[sound].append(character)
        related: dict[str, set[str]] = defaultdict(set)
        for loan in loans:
            related[simplified(loan.loan)] |= {simplified(loan.loan), simplified(loan.original)}

        characters = sorted({loan.loan for loan in loans})
        shapes = lexicon.shapes(vocabulary.character_ids(code_points("".join(characters + common))))
        likeness = shapes[: len(characters)] @ shapes[len(characters) :].T
        self.pools = {}
        for character, scores in zip(characters, likeness, strict=True):
            alike = [common[i] for i in np.argsort(-scores, kind="stable")[: 4 * negatives + 64]]
            homophones = sorted(
                {c for sound in _sounds(character) for c in by_sound[sound]}, key=rank.__getitem__
            )
            banned = related[simplified(character)]
            allowed = (
                [c for c in pool if simplified(c) not in banned][: 2 * negatives]
                for pool in (homophones, alike)
            )
            self.pools[character] = list(dict.fromkeys(c for pool in allowed for c in pool))

    def example(self, loan: Loan, rng: np.random.Generator, masked: bool = False) -> Example:
        """With `masked`, the loan character is hidden, and only its sentence speaks for the original."""
        start = max(loan.position - _CONTEXT, 0)
        row = code_points(loan.sentence[start : loan.position + _CONTEXT + 1])
        roles = np.full(len(row), Role.VISIBLE)
        roles[loan.position - start] = Role.CHARACTER if masked else Role.VISIBLE
        example = self.masker.apply(row, roles, np.zeros(len(row)))
        vocabulary = self.masker.lexicon.vocabulary
        anchor = 1 + vocabulary.encode(row[: loan.position - start])[1].sum()

        negatives = rng.choice(self.pools[loan.loan], self.negatives, replace=False)
        candidates = np.full((1, 1 + self.negatives, _MAX_PIECES), PAD)
        for slots, character in zip(candidates[0], [loan.original, *negatives], strict=True):
            tokens = vocabulary.encode(code_points(character))[0][:_MAX_PIECES]
            slots[: len(tokens)] = tokens
        example.targets["loan"] = (np.array([anchor]), candidates)
        return example


def _sounds(character: str) -> set[tuple[str, str]]:
    return {(reading.initial, reading.final) for reading in readings(character)}
