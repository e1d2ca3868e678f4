"""Text as rows of tokens for any encoder, without its tokenizer's truncation."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rpgcm.encoders import Encoder
from rpgcm.hanzi.variants import SELECTORS
from rpgcm.model.config import RpgcmConfig
from rpgcm.model.piece_rows import PieceRows

Ids = NDArray[np.int32]
Row = tuple[Ids, ...]  # one text or a pair, without special tokens
_AT_ONCE = 512


class Tokens(NamedTuple):
    ids: Ids
    edges: Ids  # where it may be cut, from 0 to its length: never between the pieces of a character


class RowMaker:
    def __init__(self, encoder: Encoder) -> None:
        self.tokenizer = encoder.tokenizer
        self._typed = getattr(encoder.config, "type_vocab_size", 0) > 1
        self._templates = {count: self._template(count) for count in (1, 2)}
        self._hints = _Hints(encoder) if isinstance(encoder.config, RpgcmConfig) else None
        self._pieces: dict[str, list[int]] = {}

    def overhead(self, texts: int) -> int:
        """The special tokens in a row of one text or of two."""
        return len(self._templates[texts]) - texts

    def tokenize(self, texts: Iterable[str]) -> dict[str, Tokens]:
        distinct, tokens = list(dict.fromkeys(texts)), {}
        for start in range(0, len(distinct), _AT_ONCE):
            chunk = distinct[start : start + _AT_ONCE]
            encoded = self._encode(chunk, return_offsets_mapping=True)
            for text, ids, offsets in zip(
                chunk, encoded["input_ids"], encoded["offset_mapping"], strict=True
            ):
                moves = np.diff([-1, *(begin for begin, _ in offsets), len(text) + 1])
                tokens[text] = Tokens(np.array(ids, np.int32), np.flatnonzero(moves).astype(np.int32))
        return tokens

    def by_character(self, text: str) -> Tokens:
        """Character i is `ids[edges[i]:edges[i + 1]]`, even a space, which most tokenizers would drop."""
        if new := [character for character in set(text) if character not in self._pieces]:
            unknown = [self.tokenizer.unk_token_id or self.tokenizer.pad_token_id]
            for character, found in zip(new, self._encode(new)["input_ids"], strict=True):
                # SentencePiece would open every character as a word, with a piece that says nothing of it.
                opens = len(found) > 1 and self.tokenizer.convert_ids_to_tokens(found[0]) == "▁"
                self._pieces[character] = (found[1:] if opens else found) or unknown
        pieces = [self._pieces[character] for character in text]
        ids = np.array([piece for character in pieces for piece in character], np.int32)
        return Tokens(ids, np.cumsum([0, *map(len, pieces)], dtype=np.int32))

    def knows(self, character: str) -> bool:
        return self.tokenizer.unk_token_id not in self.by_character(character).ids

    @property
    def lead(self) -> int:
        """Where the text starts in a row of one text."""
        return next(index for index, (text, _, _) in enumerate(self._templates[1]) if text is not None)

    def pad(self, rows: Sequence[Row]) -> dict[str, Any]:
        """The encoder's tensors under "inputs", its other arguments under "hints", and the real "tokens"."""
        lengths = np.array([sum(map(len, row)) + self.overhead(len(row)) for row in rows])
        ids = np.full((len(rows), lengths.max()), self.tokenizer.pad_token_id, np.int64)
        types = np.zeros_like(ids)
        for index, row in enumerate(rows):
            at = 0
            for text, token, kind in self._templates[len(row)]:
                part = [token] if text is None else row[text]
                ids[index, at : at + len(part)], types[index, at : at + len(part)] = part, kind
                at += len(part)
        inputs = {
            "input_ids": ids,
            "attention_mask": (np.arange(ids.shape[1]) < lengths[:, None]).astype(np.int64),
        }
        inputs |= {"token_type_ids": types} if self._typed else {}
        tensors = {name: torch.from_numpy(x) for name, x in inputs.items()}
        hints = self._hints(tensors["input_ids"], tensors["attention_mask"].bool()) if self._hints else {}
        return {"hints": hints, "inputs": tensors, "tokens": int(lengths.sum())}

    def _encode(self, texts: list[str], **options: Any) -> Any:
        # A user's "[SEP]" is five characters of text.
        return self.tokenizer(
            texts, add_special_tokens=False, split_special_tokens=True, verbose=False, **options
        )

    def _template(self, texts: int) -> list[tuple[int | None, int, int]]:
        """A row's parts, as the tokenizer lays out a sample: which text or else which token, and its type."""
        sample = self.tokenizer(*["一"] * texts, return_token_type_ids=True)
        parts: list[tuple[int | None, int, int]] = []
        for part in zip(sample.sequence_ids(), sample["input_ids"], sample["token_type_ids"], strict=True):
            if part[0] is None or not parts or parts[-1][0] != part[0]:
                parts.append(part)
        return parts


class _Hints:
    """The arguments that spare an RPGCM from waiting for its device."""

    def __init__(self, encoder: Encoder) -> None:
        self.config, tokenizer = encoder.config, encoder.tokenizer
        if self.config.by_character:
            self.selectors = torch.tensor(tokenizer.convert_tokens_to_ids(list(SELECTORS)))
        else:
            starts = tokenizer.vocabulary.starts
            added = self.config.vocab_size - len(starts)
            self.starts = torch.from_numpy(np.pad(starts, (0, added), constant_values=True))

    def __call__(self, ids: Tensor, real: Tensor) -> dict[str, Any]:
        if self.config.by_character:
            return {"lengths": (real & ~torch.isin(ids, self.selectors)).sum(1).tolist()}
        return {"piece_rows": PieceRows.of(self.config, self.starts, ids, real, rounded=True)}
