"""The characters whose vectors a rare one starts from: its listed variant, or those that it is most like.

An *anchor* has a vector that needs no help: the backbone knows it, or the corpus has it often.
"""

import unicodedata
from collections.abc import Collection, Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor

from rpgcm.hanzi.strokes import is_han
from rpgcm.hanzi.variants import usual_form, variants
from rpgcm.model.likeness import Likeness, Traits
from rpgcm.tokenization.vocabulary import FIRST_BYTE, UNK

LOOK_ALIKES = 4
# The rest of a vector is that of [UNK], which a backbone has learned to read as "some rare character". Only
# another way to write a usual character is trusted fully: the tables also list partial synonyms.
VARIANT_SHARE, _LOOK_ALIKE_SHARE = 0.75, 0.7
_FREQUENCY_POWER = 0.4  # common characters are likelier to be written in other ways
_QUOTES = {"“": "「", "”": "」", "‘": "『", "’": "』"}  # Chinese BERTs lack the first of each pair
_EXAMPLES = 400  # listed pairs from which the weights of the measures are learned
_AT_ONCE = 256


def find_relatives(
    tokens: Sequence[str],
    anchors: Collection[str],
    traits: Traits,
    counts: np.ndarray,
    use_variants: bool = True,
) -> tuple[np.ndarray, np.ndarray]:
    """[tokens, LOOK_ALIKES + 1]: relatives, the last being [UNK], and their shares. An anchor's are 0."""
    ids = {name: index for index, name in enumerate(tokens)}
    relatives = np.full((len(tokens), LOOK_ALIKES + 1), UNK, np.int32)
    shares = np.zeros(relatives.shape, np.float32)
    is_anchor = np.array([index < FIRST_BYTE or name in anchors for index, name in enumerate(tokens)])
    unlisted = []
    for index in np.flatnonzero(~is_anchor).tolist():
        name = tokens[index]
        if not is_han(name):
            forms, share = [_QUOTES.get(name), name.lower(), unicodedata.normalize("NFKC", name).lower()], 1.0
        else:
            forms, share = (
                [usual_form(name), *_variants_of_variants(name)] if use_variants else [],
                VARIANT_SHARE,
            )
        if found := next((form for form in forms if form in anchors), None):
            relatives[index, 0], shares[index, 0] = ids[found], 1.0 if found == usual_form(name) else share
        elif is_han(name):
            unlisted.append(index)
    candidates = torch.tensor(
        [index for index in np.flatnonzero(is_anchor).tolist() if is_han(tokens[index])]
    )
    if unlisted and len(candidates) >= LOOK_ALIKES:
        places, likelihoods = _look_alikes(tokens, torch.tensor(unlisted), candidates, traits, counts)
        relatives[unlisted, :-1], shares[unlisted, :-1] = candidates[places], _LOOK_ALIKE_SHARE * likelihoods
    shares[~is_anchor, -1] = 1 - shares[~is_anchor].sum(1)
    return relatives, shares


def _variants_of_variants(character: str) -> list[str]:
    return [*variants(character), *(further for near in variants(character) for further in variants(near))]


def _look_alikes(
    tokens: Sequence[str], asked: Tensor, candidates: Tensor, traits: Traits, counts: np.ndarray
) -> tuple[Tensor, Tensor]:
    """For each of `asked`, the likeliest places among the candidates, and the probability of each.

    The listed variants teach how much each measure counts: apart for characters with no glyph or reading.
    """
    likeness = Likeness(traits, candidates)
    examples, answers = _listed_pairs(tokens, candidates, traits)
    places = torch.zeros(len(asked), LOOK_ALIKES, dtype=torch.long)
    likelihoods = torch.zeros(len(asked), LOOK_ALIKES)
    prior = _FREQUENCY_POWER * torch.from_numpy(counts)[candidates].log1p()
    for by_look, by_sound in product((True, False), repeat=2):
        group = (traits.glyph_ids[asked].bool() == by_look) & (traits.reading_ids[asked].bool() == by_sound)
        if not group.any():
            continue
        weights = likeness.fit(examples, answers, by_look, by_sound).tolist()
        for rows in group.nonzero()[:, 0].split(_AT_ONCE):
            scores = likeness.scores(asked[rows], weights).add_(prior)
            likelihoods[rows], places[rows] = scores.softmax(1).topk(LOOK_ALIKES)
    return places, likelihoods


def _listed_pairs(tokens: Sequence[str], candidates: Tensor, traits: Traits) -> tuple[Tensor, Tensor]:
    """Tokens that have a picture, and the place of their nearest variant among the candidates."""
    places = {tokens[index]: place for place, index in enumerate(candidates.tolist())}
    pairs = []
    for index in traits.glyph_ids.nonzero()[:, 0].tolist():
        if tokens[index] in places:
            continue
        forms = variants(tokens[index])
        if forms and forms[0] in places:
            pairs.append((index, places[forms[0]]))
    spread = pairs[:: len(pairs) // _EXAMPLES + 1]
    return torch.tensor(spread, dtype=torch.long).view(-1, 2).unbind(1)  # type: ignore[return-value]
