"""Three-level masking and cross-prediction: what is hidden in a row, and what the model is asked.

Nothing leaks. Whether a character is wholly masked never depends on which character it is, and it becomes one
blank position however many pieces it has. A masked piece also blanks the glyph and pinyin of its siblings,
because theirs show the whole character.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from rpgcm.model.composed.lexicon import CharacterLexicon
from rpgcm.model.lexicon import HIDDEN, Lexicon
from rpgcm.pretrain.batch import Example
from rpgcm.pretrain.corpus import CODE_POINT, DOCUMENT_START, WORD_START
from rpgcm.tokenization.vocabulary import CLS, MASK, SEP, UNK

# At most this share of the characters that have several pieces lose one.
_MAX_PIECE_RATE = 0.3


class Role(IntEnum):
    """What becomes of a character."""

    VISIBLE = 0
    WORD = 1  # masked with the rest of its word
    CHARACTER = 2
    PIECE = 3  # one of its pieces is masked
    GLYPH_ONLY = 4  # the model gives its pinyin
    PINYIN_ONLY = 5  # the model gives its glyph


@dataclass(frozen=True)
class Masking:
    rate: float = 0.15  # share of characters masked, at all three levels together
    word: float = 0.4  # the levels' relative shares of that rate
    character: float = 0.4
    piece: float = 0.2
    collapse: bool = True  # False, as in the paper, masks each piece of a character and predicts the pieces
    cross_rate: float = 0.02  # share of characters for each direction of cross-prediction
    row_dropout: float = 0  # share of rare characters that are shown without their own row


class Masker:
    """Turns rows into examples.

    Args:
        divisible: The share of the corpus's characters that have several pieces. If it is too small to
            fill the piece level's share, the character level makes up the rest.
        piece_limit: For models that count positions in pieces: their number of positions.
    """

    def __init__(
        self, lexicon: Lexicon, masking: Masking, divisible: float, piece_limit: int | None = None
    ) -> None:
        self.lexicon, self.masking, self.piece_limit = lexicon, masking, piece_limit
        unit = masking.rate / (masking.word + masking.character + masking.piece)
        piece = min(unit * masking.piece, divisible * _MAX_PIECE_RATE)
        self.word_rate = unit * masking.word
        rates = [
            masking.rate - self.word_rate - piece,
            piece and piece / divisible,
            *[masking.cross_rate] * 2,
        ]
        self.thresholds = np.cumsum(rates) / (1 - self.word_rate)

    def __call__(self, row: np.ndarray, rng: np.random.Generator) -> Example:
        example = self.apply(row, *self.plan(row, rng))
        if isinstance(self.lexicon, CharacterLexicon):
            rare = ~self.lexicon.anchors[example.inputs[:, 0]]
            example.rowless = rare & (rng.random(len(rare)) < self.masking.row_dropout)
        return example

    def plan(self, row: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A role for each character, and a number in [0, 1) that picks its piece. Only the flags are read."""
        word_draw, draw, which = rng.random((3, len(row)))
        choices = np.array([Role.CHARACTER, Role.PIECE, Role.GLYPH_ONLY, Role.PINYIN_ONLY, Role.VISIBLE])
        roles = choices[np.searchsorted(self.thresholds, draw, side="right")]
        word_start = np.maximum.accumulate(np.where(row & WORD_START, np.arange(len(row)), 0))
        roles[word_draw[word_start] < self.word_rate] = Role.WORD
        return roles, which

    def apply(self, row: np.ndarray, roles: np.ndarray, which: np.ndarray) -> Example:
        lexicon, vocabulary = self.lexicon, self.lexicon.vocabulary
        points = row & CODE_POINT
        tokens, counts = vocabulary.encode(points)
        classes = vocabulary.classes(points)
        ids = vocabulary.character_ids(points)
        crossable = (
            (classes != UNK) & (lexicon.glyph_ids[ids] != HIDDEN) & (lexicon.reading_ids[ids] != HIDDEN)
        )

        whole = (roles == Role.WORD) | (roles == Role.CHARACTER)
        cut = (roles == Role.PIECE) & (counts > 1)
        glyph_only, pinyin_only = (
            crossable & (roles == role) for role in (Role.GLYPH_ONLY, Role.PINYIN_ONLY)
        )

        # From characters to positions. `owner` is each position's character, and `index` its piece.
        collapsed = glyph_only | pinyin_only | (whole & self.masking.collapse)
        shown = np.where(collapsed, 1, counts)
        first = shown.cumsum() - shown
        owner = np.repeat(np.arange(len(row)), shown)
        index = np.arange(len(owner)) - first[owner]
        inputs = lexicon.inputs[tokens[(counts.cumsum() - counts)[owner] + index]]

        asked = cut[owner] & (index == (which * counts).astype(int)[owner])
        if not self.masking.collapse:
            asked |= whole[owner]
        targets = {
            "character": (first[whole], classes[whole]),
            "piece": (asked.nonzero()[0], inputs[asked, 0]),
            "pinyin": (first[glyph_only], lexicon.reading_ids[ids[glyph_only]]),
            "glyph": (first[pinyin_only], classes[pinyin_only]),
        }
        inputs[asked | collapsed[owner], 0] = MASK
        inputs[(whole | cut | pinyin_only)[owner], 1] = HIDDEN
        inputs[(whole | cut | glyph_only)[owner], 2] = HIDDEN
        return self._frame(inputs, index == 0, first[self._sequence_starts(row, shown)], targets)

    def _sequence_starts(self, row: np.ndarray, shown: np.ndarray) -> np.ndarray:
        starts = (row & DOCUMENT_START) != 0
        starts[0] = True
        if self.piece_limit is not None:
            part = (shown.cumsum() - 1) // (self.piece_limit - 1 - shown.max())
            starts[1:] |= part[1:] != part[:-1]
        return starts

    def _frame(
        self,
        inputs: np.ndarray,
        leads: np.ndarray,
        starts: np.ndarray,
        targets: dict[str, tuple[np.ndarray, np.ndarray]],
    ) -> Example:
        """Put [CLS] and [SEP] around each sequence, and number its positions. `leads` marks first pieces."""
        lengths = np.diff(starts, append=len(inputs))
        moved = np.arange(len(inputs)) + 2 * np.repeat(np.arange(len(starts)), lengths) + 1
        lengths += 2
        firsts = lengths.cumsum() - lengths
        framed = np.tile(self.lexicon.inputs[SEP], (lengths.sum(), 1))
        framed[firsts], framed[moved] = self.lexicon.inputs[CLS], inputs
        counted = np.ones(len(framed), int)
        if self.piece_limit is None:
            counted[moved] = leads
        positions = counted.cumsum() - np.repeat(counted.cumsum()[firsts], lengths)
        targets = {name: (moved[where], labels) for name, (where, labels) in targets.items()}
        return Example(
            framed, positions, lengths.tolist(), targets, int(leads.sum()), np.zeros(len(framed), bool)
        )
