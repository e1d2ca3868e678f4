"""Start a model of pieces from a character BERT, as close to that BERT's function as the pieces allow."""

from collections.abc import Mapping
from typing import Literal

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import splu
from torch import Tensor

from rpgcm.hanzi.readings import simplified
from rpgcm.model.backbone import BertWeights, copy_encoder
from rpgcm.model.embeddings import FeatureNorm
from rpgcm.model.heads import RpgcmForMaskedLM
from rpgcm.tokenization.vocabulary import FIRST_CHARACTER, SPECIAL_TOKENS, Vocabulary, code_points

# Glyph and pinyin start at this share of a piece embedding's scale: nearly silent, but with a gradient.
_NEW_FEATURE_SCALE = 0.02


@torch.no_grad()
def start_pieces_from_bert(
    model: RpgcmForMaskedLM,
    vocabulary: Vocabulary,
    bert: BertWeights,
    *,
    counts: Mapping[str, int],
    pieces: Literal["characters", "random"] = "characters",
    positions: Literal["extend", "interpolate"] = "extend",
) -> None:
    """Copy the backbone's weights into `model`.

    Args:
        counts: Character frequencies. They weight the characters that share a piece.
        pieces: "characters" starts each piece from its characters' rows and silences the new parts.
            "random", as in the paper, leaves the whole input side as it was initialised.
        positions: "extend" keeps the backbone's rows and repeats them. "interpolate" stretches them.
    """
    copy_encoder(model, bert, positions)
    rows, exact = _backbone_rows(vocabulary, bert.ids)
    classes = vocabulary.num_classes
    model.head.decoder.weight.copy_(bert.head_rows[rows[:classes]])
    # A character that borrows a row must not tie with the row's owner.
    model.head.decoder.bias.copy_(bert.head_bias[rows[:classes]] - torch.where(exact[:classes], 0, 5))

    if pieces == "characters":
        known = rows != bert.ids["[UNK]"]
        start = _piece_rows(vocabulary, bert.rows[rows], known, counts)
        if model.config.pool_pieces:
            start = _fit_means(vocabulary, start, bert.rows[rows], known, counts)
        model.rpgcm.embeddings.pieces.weight.copy_(start)
        _silence_new_parts(model, float(bert.rows.std()))


def _backbone_rows(vocabulary: Vocabulary, ids: Mapping[str, int]) -> tuple[Tensor, Tensor]:
    """For each of our tokens: its character's row in the backbone, and whether that row is its own.

    A character that the backbone lacks borrows from its simplified or lower-case form, or else from [UNK].
    """
    names = [
        *SPECIAL_TOKENS,
        *[""] * (FIRST_CHARACTER - len(SPECIAL_TOKENS)),
        *(c for c, _ in vocabulary.slots),
    ]
    row_of = {
        name: next(
            (ids[form] for form in (name, simplified(name), name.lower()) if form in ids), ids["[UNK]"]
        )
        for name in set(names)
    }
    return torch.tensor([row_of[name] for name in names]), torch.tensor([name in ids for name in names])


def _piece_rows(vocabulary: Vocabulary, rows: Tensor, known: Tensor, counts: Mapping[str, int]) -> Tensor:
    """A piece that is a whole character takes its row. Any other takes the mean over its characters."""
    whole = [True] * FIRST_CHARACTER + [len(vocabulary.spellings[c]) <= 1 for c, _ in vocabulary.slots]
    frequency = [1] * FIRST_CHARACTER + [1 + counts.get(c, 0) for c, _ in vocabulary.slots]
    # Each factor outweighs all that follows it: known before unknown, whole before part, then frequency.
    weights = torch.tensor(frequency).double() * 1e40 ** known.double() * 1e20 ** torch.tensor(whole).double()
    pieces = torch.from_numpy(vocabulary.piece_ids)
    weights = (weights / torch.bincount(pieces, weights)[pieces]).float()
    return rows.new_zeros(int(pieces.max()) + 1, rows.shape[1]).index_add_(0, pieces, rows * weights[:, None])


def _fit_means(
    vocabulary: Vocabulary, start: Tensor, rows: Tensor, known: Tensor, counts: Mapping[str, int]
) -> Tensor:
    """Move the pieces until each character's mean is nearest its row: least squares, by frequency."""
    owners = np.arange(len(rows))
    owners[FIRST_CHARACTER:] = vocabulary.character_ids(code_points("".join(c for c, _ in vocabulary.slots)))
    shares = 1 / np.bincount(owners)[owners]
    means = sparse.csr_array((shares, (owners, vocabulary.piece_ids)), shape=(len(rows), len(start)))
    weighted = means.T * np.where(known, [1 + counts.get(name, 0) for name in vocabulary.tokens], 0)
    # The ridge leaves a piece where it was if no known character has it.
    normal = sparse.csc_array(weighted @ means + 0.1 * sparse.eye_array(len(start)))
    residual = weighted @ (rows.numpy() - means @ start.numpy())
    return start + torch.from_numpy(splu(normal, permc_spec="MMD_AT_PLUS_A").solve(residual)).float()


def _silence_new_parts(model: RpgcmForMaskedLM, embedding_scale: float) -> None:
    for module in model.modules():
        if isinstance(module, FeatureNorm):
            module.weight.fill_(_NEW_FEATURE_SCALE * embedding_scale)
    fusion = model.rpgcm.input_fusion
    if fusion.dynamic is not None:
        fusion.dynamic.query.weight.zero_()  # equal weights, so the piece passes unscaled
    if fusion.concat is not None:
        fusion.concat.weight.copy_(
            torch.eye(model.config.hidden_size).repeat(1, len(model.config.modalities))
        )
