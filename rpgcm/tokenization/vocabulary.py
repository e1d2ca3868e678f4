"""How each character is cut into pieces, and the ids that follow from it.

A *piece* is a run of strokes that many characters share, such as 氵. A *token* is one piece of one character,
such as the 氵 of 清. Tokens determine piece, glyph and readings, so `input_ids` is all that the model needs.

Token ids run: special tokens, 256 bytes, each character's first token, then all later tokens. A character's
id is that of its first token, so the character head's logits are indexed by token id.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np

from runkit.errors import UserError

FORMAT_VERSION = 1
SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
# No text is encoded as UNK. It is the character head's class for "some other character".
PAD, UNK, CLS, SEP, MASK = range(len(SPECIAL_TOKENS))
FIRST_BYTE = len(SPECIAL_TOKENS)
FIRST_CHARACTER = FIRST_BYTE + 256


def stroke_count(piece: str) -> int:
    """A piece is written as one letter a stroke, with perhaps a collision number or WordPiece's ##."""
    return sum(map(str.isalpha, piece))


@dataclass(frozen=True)
class Vocabulary:
    """`spellings` maps each character to its pieces; one without strokes has none and stands whole.

    The character head predicts the first `predicted` characters.
    """

    spellings: dict[str, list[str]]
    predicted: int

    @cached_property
    def slots(self) -> list[tuple[str, int]]:
        """(character, index of the piece within it) for each token from FIRST_CHARACTER on."""
        later = [(c, index) for c, pieces in self.spellings.items() for index in range(1, len(pieces))]
        return [(character, 0) for character in self.spellings] + later

    @cached_property
    def tokens(self) -> list[str]:
        """Token names by id: 清 is the first piece of 清, and <清2> its second."""
        names = [f"<{c}{index + 1}>" if index else c for c, index in self.slots]
        return [*SPECIAL_TOKENS, *(f"<0x{byte:02X}>" for byte in range(256)), *names]

    @cached_property
    def piece_ids(self) -> np.ndarray:
        """The piece id of each token. Special tokens and bytes keep their token ids."""
        ids: dict[str | int, int] = {}
        keys = (self.spellings[c][index] if self.spellings[c] else ord(c) for c, index in self.slots)
        pieces = [ids.setdefault(key, FIRST_CHARACTER + len(ids)) for key in keys]
        return np.array([*range(FIRST_CHARACTER), *pieces])

    @cached_property
    def starts(self) -> np.ndarray:
        """Whether each token is the first of its character."""
        starts = np.arange(len(self.tokens)) < FIRST_CHARACTER + len(self.spellings)
        starts[FIRST_BYTE + 0x80 : FIRST_BYTE + 0xC0] = False  # UTF-8 continuation bytes
        return starts

    @property
    def num_classes(self) -> int:
        """The width of the character head."""
        return FIRST_CHARACTER + self.predicted

    def character_ids(self, code_points: np.ndarray) -> np.ndarray:
        """The first token of each character, or UNK for one that is encoded as bytes."""
        return self._ids_by_code_point[code_points]

    def classes(self, code_points: np.ndarray) -> np.ndarray:
        """The character head's target for each character."""
        ids = self.character_ids(code_points)
        return np.where(ids < self.num_classes, ids, UNK)

    def encode(self, code_points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tokens of some characters and the number for each: the tokenizer's result, vectorised."""
        ids = self.character_ids(code_points)
        first_later, piece_counts = self._layout
        counts = piece_counts[ids]
        unknown = [chr(point).encode() for point in code_points[ids == UNK]]
        counts[ids == UNK] = [len(encoded) for encoded in unknown]

        owner = np.repeat(ids, counts)
        index = np.arange(len(owner)) - np.repeat(counts.cumsum() - counts, counts)
        tokens = np.where(index == 0, owner, first_later[owner] + index - 1)
        tokens[owner == UNK] = np.frombuffer(b"".join(unknown), np.uint8).astype(int) + FIRST_BYTE
        return tokens, counts

    @cached_property
    def _ids_by_code_point(self) -> np.ndarray:
        ids = np.full(0x110000, UNK)
        ids[[ord(character) for character in self.spellings]] = FIRST_CHARACTER + np.arange(
            len(self.spellings)
        )
        return ids

    @cached_property
    def _layout(self) -> tuple[np.ndarray, np.ndarray]:
        """By character id: the id of its second token, and its number of tokens."""
        counts = [1] * FIRST_CHARACTER + [max(len(pieces), 1) for pieces in self.spellings.values()]
        return np.array(list(accumulate((n - 1 for n in counts), initial=len(counts)))), np.array(counts)

    def save(self, file: Path) -> None:
        record = {"format_version": FORMAT_VERSION, "predicted": self.predicted, "spellings": self.spellings}
        file.write_text(json.dumps(record, ensure_ascii=False), encoding="utf-8")

    @classmethod
    def load(cls, file: Path) -> "Vocabulary":
        try:
            record = json.loads(file.read_bytes())
            if (version := record["format_version"]) > FORMAT_VERSION:
                raise UserError(f"{file}: format version {version} needs a newer release of rpgcm")
            return cls(record["spellings"], record["predicted"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise UserError(f"{file}: not an RPGCM vocabulary ({error!r})") from error


def code_points(text: str) -> np.ndarray:
    """The characters of a text as integers."""
    return np.frombuffer(text.encode("utf-32-le"), np.uint32).astype(np.int64)
