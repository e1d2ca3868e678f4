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
    """Each input's vector is a sum of terms: its own, and then one for each relative."""

    inputs: Tensor  # [U, 3] token, glyph and reading ids
    readings: Tensor  # the distinct ones of those, which are far fewer
    reading_places: Tensor  # [U] among `readings`
    first_terms: Tensor  # [U] where each input's terms begin
    terms: Tensor  # [R] places among the U
    shares: Tensor  # [R] of each term's composed part
    rows: Tensor  # [R] the token whose row each term adds
    row_shares: Tensor  # [R] 0 for a term with no row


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
    shares = np.pad(lexicon.shares[tokens], ((0, 0), (1, 0)), constant_values=1)
    owners, slots = shares.nonzero()
    terms, borrowed = owners.copy(), slots > 0
    relatives = lexicon.relatives[tokens[owners[borrowed]], slots[borrowed] - 1]
    terms[borrowed] = places[count:][np.searchsorted(needed, relatives)]
    with_row = has_row[chosen][terms]
    readings, reading_places = np.unique(inputs[chosen, 2], return_inverse=True)
    arrays = {
        "inputs": inputs[chosen],
        "readings": readings,
        "reading_places": reading_places,
        "first_terms": np.flatnonzero(~borrowed),
        "terms": terms,
        "shares": shares[owners, slots],
        "rows": np.where(with_row, tokens[terms], PAD),
        "row_shares": shares[owners, slots] * with_row,
    }
    distinct = DistinctCharacters(**{name: torch.from_numpy(array) for name, array in arrays.items()})
    return distinct, torch.from_numpy(places[:count])
