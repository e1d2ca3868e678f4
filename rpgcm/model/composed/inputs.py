"""The distinct inputs of a batch, and their relatives: all that the composer has to work on.

They are found on the host, so the composer never waits for its device, and a character that a batch does not
need costs nothing.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rpgcm.model.composed.lexicon import CharacterLexicon
from rpgcm.model.kernels import ROUNDING
from rpgcm.tokenization.vocabulary import PAD

_BITS = 20  # that hold any token, glyph or reading id


@dataclass
class DistinctCharacters:
    inputs: Tensor  # [U, 3] token, glyph and reading ids
    rows: Tensor  # [U] the token whose own row each adds
    has_row: Tensor  # [U] whether it does so
    relatives: Tensor  # [R] places among the U, those of one input after another
    shares: Tensor  # [R]
    first_relatives: Tensor  # [U] where each input's relatives begin


def distinct_characters(
    lexicon: CharacterLexicon, inputs: np.ndarray, rowless: np.ndarray | None = None
) -> tuple[DistinctCharacters, Tensor]:
    """The distinct inputs in the order in which they first occur, and the place [N] of each of `inputs`.

    Args:
        inputs: [N, 3]. Masking hides each of the three ids separately.
        rowless: [N]. Whether each goes without its own row, as a character that the corpus lacks does.
    """
    count, tokens = len(inputs), inputs[:, 0]
    needed = np.unique(lexicon.relatives[tokens][lexicon.shares[tokens] > 0])
    inputs = np.concatenate([inputs, lexicon.inputs[needed]]).astype(np.int64)
    has_row = inputs[:, 0] < lexicon.listed
    if rowless is not None:
        has_row[:count] &= ~rowless

    keys = inputs @ (2 << _BITS * np.arange(3)) + has_row
    _, firsts, sorted_places = np.unique(keys, return_index=True, return_inverse=True)
    order = firsts.argsort()
    places = order.argsort()[sorted_places]
    chosen = np.pad(firsts[order], (0, -len(order) % ROUNDING))

    tokens = inputs[chosen, 0]
    shares = lexicon.shares[tokens]
    related = shares > 0
    counts = related.sum(1)
    arrays = {
        "inputs": inputs[chosen],
        "rows": np.where(has_row[chosen], tokens, PAD),
        "has_row": has_row[chosen],
        "relatives": places[count:][np.searchsorted(needed, lexicon.relatives[tokens][related])],
        "shares": shares[related],
        "first_relatives": counts.cumsum() - counts,
    }
    distinct = DistinctCharacters(**{name: torch.from_numpy(array) for name, array in arrays.items()})
    return distinct, torch.from_numpy(places[:count])
