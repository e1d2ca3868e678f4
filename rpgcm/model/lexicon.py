"""The fixed tables behind each token: its piece, picture and readings. They are saved with the weights."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pypinyin
from safetensors.numpy import load_file, save_file

from rpgcm.hanzi import strokes, variants
from rpgcm.hanzi.glyphs import GLYPH_SIZE, GlyphRenderer
from rpgcm.hanzi.readings import MAX_READINGS, readings
from rpgcm.tokenization.vocabulary import FIRST_CHARACTER, Vocabulary, stroke_count

PINYIN_SLOTS = 3 * MAX_READINGS
EMPTY_SLOT = "-"
# Row 0 of the images is blank and row 0 of the slots is empty. Hiding a modality means showing that row.
HIDDEN = 0


def recipe_version() -> list[object]:
    """What a cached lexicon depends on besides its settings. Raise the number when the drawing changes."""
    tables = (strokes.TABLE_PATH, variants.TABLE_PATH)
    return [2, pypinyin.__version__, *(hashlib.sha256(table.read_bytes()).hexdigest() for table in tables)]


@dataclass(frozen=True)
class Lexicon:
    """Equal pictures and equal readings are stored once, so a batch encodes each once."""

    vocabulary: Vocabulary
    glyph_ids: np.ndarray  # [tokens] rows of `images`
    reading_ids: np.ndarray  # [tokens] rows of `slots`
    images: np.ndarray  # [glyphs, 2, 24, 24] uint8: the whole character, and the piece's strokes
    slots: np.ndarray  # [readings, 18] indices into `pinyin_symbols`: 6 x (initial, final, tone)
    pinyin_symbols: list[str]

    @classmethod
    def build(cls, vocabulary: Vocabulary, renderer: GlyphRenderer) -> "Lexicon":
        drawn = {
            character: renderer.draw(character, [stroke_count(piece) for piece in pieces] or [0])
            for character, pieces in vocabulary.spellings.items()
        }
        spelled = {character: _slots(character) for character in vocabulary.spellings}
        images = {bytes(2 * GLYPH_SIZE**2): HIDDEN}
        rows = {(EMPTY_SLOT,) * PINYIN_SLOTS: HIDDEN}
        glyph_ids = [
            images.setdefault(drawn[c][index].tobytes(), len(images)) for c, index in vocabulary.slots
        ]
        reading_ids = [rows.setdefault(spelled[c], len(rows)) for c, _ in vocabulary.slots]
        symbols = {s: index for index, s in enumerate(dict.fromkeys(s for row in rows for s in row))}
        return cls(
            vocabulary,
            np.array([HIDDEN] * FIRST_CHARACTER + glyph_ids),
            np.array([HIDDEN] * FIRST_CHARACTER + reading_ids),
            np.frombuffer(bytearray().join(images), np.uint8).reshape(-1, 2, GLYPH_SIZE, GLYPH_SIZE),
            np.array([[symbols[symbol] for symbol in row] for row in rows]),
            list(symbols),
        )

    @cached_property
    def inputs(self) -> np.ndarray:
        """[tokens, 3]: the piece, glyph and reading ids of each token."""
        return np.stack([self.vocabulary.piece_ids, self.glyph_ids, self.reading_ids], axis=1)

    def shapes(self, tokens: np.ndarray) -> np.ndarray:
        """[N] -> [N, 576]: whole characters' pixels, less their mean and of unit length, to compare looks."""
        pixels = self.images[self.glyph_ids[tokens], 0].reshape(len(tokens), -1).astype(np.float32)
        pixels -= pixels.mean(0)
        return pixels / (np.linalg.norm(pixels, axis=1, keepdims=True) + 1e-6)

    @property
    def sizes(self) -> dict[str, Any]:
        """The fields of `RpgcmConfig` that these tables decide."""
        return {
            "vocab_size": len(self.glyph_ids),
            "num_pieces": int(self.vocabulary.piece_ids.max()) + 1,
            "num_characters": self.vocabulary.num_classes,
            "num_glyphs": len(self.images),
            "num_readings": len(self.slots),
            "pinyin_symbols": self.pinyin_symbols,
        }

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder / "vocabulary.json")
        arrays = {name: getattr(self, name) for name in ("glyph_ids", "reading_ids", "images", "slots")}
        save_file(arrays, folder / "lexicon.safetensors")
        (folder / "pinyin.json").write_text(json.dumps(self.pinyin_symbols))

    @classmethod
    def load(cls, folder: Path) -> "Lexicon":
        return cls(
            Vocabulary.load(folder / "vocabulary.json"),
            pinyin_symbols=json.loads((folder / "pinyin.json").read_bytes()),
            **load_file(folder / "lexicon.safetensors"),
        )


def _slots(character: str) -> tuple[str, ...]:
    # The marks keep the initial n apart from the final n, and a missing initial apart from an empty slot.
    slots = [symbol for r in readings(character) for symbol in (f"{r.initial}_", f"_{r.final}", r.tone)]
    return (*slots, *[EMPTY_SLOT] * (PINYIN_SLOTS - len(slots)))
