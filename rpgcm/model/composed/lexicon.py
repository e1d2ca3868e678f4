"""The fixed tables of a model whose tokens are characters.

Token ids run: special tokens, bytes, the *listed* characters, then every other Han character. Only those
up to the last listed one have a row of their own, so the rest cost a training step nothing.
"""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.numpy import load_file, save_file

from rpgcm.hanzi.strokes import stroke_table
from rpgcm.hanzi.variants import SELECTORS, base_character
from rpgcm.model.characters import MAX_PIECES
from rpgcm.model.composed.atlas import han_characters
from rpgcm.model.composed.relatives import find_relatives
from rpgcm.model.lexicon import Lexicon
from rpgcm.model.likeness import MAX_STROKES, Traits
from rpgcm.tokenization.training import ALWAYS_KNOWN, spell
from rpgcm.tokenization.vocabulary import FIRST_BYTE, FIRST_CHARACTER, Vocabulary
from runkit.errors import UserError

FORMAT_VERSION = 1
_SETTINGS, _ARRAYS = "characters.json", "characters.safetensors"
_BY_TOKEN = ("glyph_ids", "reading_ids", "strokes", "pieces", "relatives", "shares", "counts")
_OFTEN = 10  # with no backbone, a character that occurs this often is an anchor


class WholeCharacters(Vocabulary):
    """In training, a radical or a compatibility ideograph is encoded as the character that it is."""

    @cached_property
    def read_as(self) -> np.ndarray:
        """[tokens]: the token that each is read as, which for nearly all is itself."""
        ids = {name: index for index, name in enumerate(self.tokens)}
        return np.array([ids.get(base_character(name), index) for index, name in enumerate(self.tokens)])

    def character_ids(self, code_points: np.ndarray) -> np.ndarray:
        return self.read_as[super().character_ids(code_points)]


@dataclass(frozen=True)
class CharacterLexicon(Lexicon):
    """Its images have one channel."""

    vocabulary: WholeCharacters
    features: np.ndarray  # [glyphs, features]: what the frozen ResNet sees in each image
    strokes: np.ndarray  # [tokens, MAX_STROKES]
    pieces: np.ndarray  # [tokens, MAX_PIECES]: from 1, then zeros
    relatives: np.ndarray  # [tokens, K] anchors, of which the last is [UNK]
    shares: np.ndarray  # [tokens, K]: they add up to 1, or for an anchor to 0
    counts: np.ndarray  # [tokens], in all that the model has been trained on
    listed: int  # tokens that have a row
    layer_norm_eps: float  # the backbone's

    @classmethod
    def select(
        cls,
        atlas: Lexicon,
        features: np.ndarray,
        counts: Mapping[str, int],
        *,
        inherited: Sequence[str] = (),
        layer_norm_eps: float = 1e-12,
        use_variants: bool = True,
        predicted: int | None = None,
        **pieces: Any,
    ) -> "CharacterLexicon":
        """For a corpus with these `counts`, and a backbone that has the `inherited` characters.

        `predicted` and `pieces` are as for `train_vocabulary`.
        """
        counts = _by_base(counts)
        inherited = [character for character in inherited if base_character(character) == character]
        listed = _distinct(counts, inherited, ALWAYS_KNOWN)
        han = han_characters(atlas)
        characters = _distinct(listed, map(base_character, han), han, SELECTORS)
        vocabulary = WholeCharacters({c: [] for c in characters}, len(listed[:predicted]))
        in_atlas = _places(atlas.vocabulary, vocabulary)[vocabulary.read_as]
        strokes = _table([_stroke_numbers(c) for c in characters], MAX_STROKES, np.uint8)
        numbers: dict[str, int] = {}
        spellings = spell(characters, counts, **pieces).values()
        piece_ids = [[numbers.setdefault(piece, len(numbers) + 1) for piece in row] for row in spellings]

        arrays = (atlas.glyph_ids[in_atlas], atlas.reading_ids[in_atlas], strokes, atlas.images, atlas.slots)
        anchors = set(inherited or (c for c in counts if counts[c] >= _OFTEN))
        traits = Traits(*map(torch.from_numpy, arrays))
        by_token = np.array([counts.get(name, 0) for name in vocabulary.tokens])
        relatives, shares = find_relatives(vocabulary.tokens, anchors, traits, by_token, use_variants)
        return cls(
            vocabulary,
            *arrays[:2],
            atlas.images,
            atlas.slots,
            atlas.pinyin_symbols,
            features=features,
            strokes=strokes,
            pieces=_table(piece_ids, MAX_PIECES, np.int32),
            relatives=relatives,
            shares=shares,
            counts=by_token,
            listed=FIRST_CHARACTER + len(listed),
            layer_norm_eps=layer_norm_eps,
        )

    def extend(self, counts: Mapping[str, int], predicted: int | None = None) -> "CharacterLexicon":
        """For training on with another corpus, whose characters all become listed. No vector changes."""
        counts, old = _by_base(counts), self.vocabulary
        listed = _distinct(counts, old.tokens[FIRST_CHARACTER : self.listed])
        characters = _distinct(listed, old.spellings)
        vocabulary = WholeCharacters({c: [] for c in characters}, len(listed[:predicted]))
        places = _places(old, vocabulary)
        arrays = {name: getattr(self, name)[places] for name in _BY_TOKEN}
        arrays["relatives"] = _places(vocabulary, old)[arrays["relatives"]].astype(np.int32)
        arrays["counts"] += [counts.get(name, 0) for name in vocabulary.tokens]
        return replace(self, vocabulary=vocabulary, listed=FIRST_CHARACTER + len(listed), **arrays)

    def places_in(self, other: "CharacterLexicon") -> np.ndarray:
        """[tokens]: each token's id in `other`, or a byte's if that lacks it."""
        return _places(other.vocabulary, self.vocabulary)

    @cached_property
    def inputs(self) -> np.ndarray:
        """[tokens, 3]: the token itself, and its glyph and reading ids."""
        return np.stack([np.arange(len(self.glyph_ids)), self.glyph_ids, self.reading_ids], axis=1)

    @cached_property
    def anchors(self) -> np.ndarray:
        """[tokens]: whether each has no relatives."""
        return self.shares.sum(1) == 0

    @property
    def traits(self) -> Traits:
        return Traits(*(torch.from_numpy(getattr(self, name)) for name in Traits._fields))

    @property
    def sizes(self) -> dict[str, Any]:
        """Those of the export, whose head has every token."""
        return {
            "vocab_size": len(self.glyph_ids),
            "num_pieces": int(self.pieces.max()) + 1,
            "num_characters": len(self.glyph_ids),
            "num_glyphs": len(self.images),
            "num_readings": len(self.slots),
            "pinyin_symbols": self.pinyin_symbols,
            "layer_norm_eps": self.layer_norm_eps,
        }

    def save(self, folder: Path) -> None:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        values.pop("vocabulary").save(folder / "vocabulary.json")
        arrays = {name: values.pop(name) for name in (*_BY_TOKEN, "images", "slots", "features")}
        save_file(arrays, folder / _ARRAYS)
        (folder / _SETTINGS).write_text(json.dumps({"format_version": FORMAT_VERSION, **values}))

    @classmethod
    def load(cls, folder: Path) -> "CharacterLexicon":
        settings = json.loads((folder / _SETTINGS).read_bytes())
        if (version := settings.pop("format_version")) > FORMAT_VERSION:
            raise UserError(f"{folder}: format version {version} needs a newer release of rpgcm")
        settings |= load_file(folder / _ARRAYS)
        stored = Vocabulary.load(folder / "vocabulary.json")
        return cls(WholeCharacters(stored.spellings, stored.predicted), **settings)


def load_lexicon(folder: Path) -> Lexicon:
    """Of either kind."""
    return (CharacterLexicon if (folder / _SETTINGS).exists() else Lexicon).load(folder)


def _by_base(counts: Mapping[str, int]) -> dict[str, int]:
    """Commonest first."""
    merged: Counter[str] = Counter()
    for character, count in counts.items():
        merged[base_character(character)] += count
    return dict(sorted(merged.items(), key=lambda item: (-item[1], item[0])))


def _distinct(*groups: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(chain(*groups)))


def _places(source: Vocabulary, target: Vocabulary) -> np.ndarray:
    """A character that `source` lacks gets the place of a byte, which has no glyph, reading or strokes."""
    ids = {name: index for index, name in enumerate(source.tokens)}
    return np.array([ids.get(name, FIRST_BYTE) for name in target.tokens])


def _stroke_numbers(character: str) -> list[int]:
    row = stroke_table().get(base_character(character))
    return [ord(letter) - ord("a") + 1 for letter in row.sequence] if row else []


def _table(rows: Sequence[Sequence[int]], width: int, dtype: type) -> np.ndarray:
    """A row for each character, cut or padded with zeros, after empty ones for the tokens before them."""
    table: np.ndarray = np.zeros((FIRST_CHARACTER + len(rows), width), dtype)
    for target, row in zip(table[FIRST_CHARACTER:], rows, strict=True):
        target[: len(row)] = row[:width]
    return table
