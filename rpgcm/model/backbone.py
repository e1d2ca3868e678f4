"""Start RPGCM from a character BERT, as close to that BERT's function as the pieces allow."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import splu
from torch import Tensor
from torch.nn import functional as F
from transformers import BertForMaskedLM, PreTrainedTokenizerBase

from rpgcm.hanzi.readings import simplified
from rpgcm.model.config import RpgcmConfig
from rpgcm.model.embeddings import FeatureNorm
from rpgcm.model.heads import RpgcmForMaskedLM
from rpgcm.tokenization.vocabulary import FIRST_CHARACTER, SPECIAL_TOKENS, Vocabulary, code_points
from runkit.errors import UserError
from runkit.loading import ModelSource

_SHARED_SHAPE = ("hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size")
# Glyph and pinyin start at this share of a piece embedding's scale: nearly silent, but with a gradient.
_NEW_FEATURE_SCALE = 0.02


class Backbone(ModelSource):
    """A BERT on the hub or in a folder. Its weights are not read until `load`."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "model.backbone")
        if self.config.model_type != "bert" or self.config.hidden_act != "gelu":
            raise self.error(f"a {self.config.model_type} model, not a BERT with GELU")

    @property
    def characters(self) -> list[str]:
        """Those that the backbone has a row for."""
        ids = self.tokenizer.get_vocab()
        return sorted((token for token in ids if len(token) == 1), key=ids.__getitem__)

    def check_fits(self, config: RpgcmConfig) -> None:
        needed = {key: getattr(self.config, key) for key in _SHARED_SHAPE}
        needed |= {"pre_norm": False, "position_encoding": "learned"}
        if wrong := [
            f"model.{key}={value}" for key, value in needed.items() if getattr(config, key) != value
        ]:
            raise UserError(f"model.backbone={self.name} needs {' '.join(wrong)}; null starts from scratch")

    def load(self) -> BertForMaskedLM:
        return self.read_model(BertForMaskedLM)[0]


@torch.no_grad()
def start_from_bert(
    model: RpgcmForMaskedLM,
    vocabulary: Vocabulary,
    bert: BertForMaskedLM,
    tokenizer: PreTrainedTokenizerBase,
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
    ours, theirs = model.rpgcm, bert.bert
    layer: Any
    for layer, source in zip(ours.layers, theirs.encoder.layer, strict=True):
        attention = source.attention.self
        for name, parameter in layer.qkv.named_parameters():
            parts = (attention.query, attention.key, attention.value)
            parameter.copy_(torch.cat([part.get_parameter(name) for part in parts]))
        layer.attention_output.load_state_dict(source.attention.output.dense.state_dict())
        layer.attention_norm.load_state_dict(source.attention.output.LayerNorm.state_dict())
        layer.up.load_state_dict(source.intermediate.dense.state_dict())
        layer.down.load_state_dict(source.output.dense.state_dict())
        layer.output_norm.load_state_dict(source.output.LayerNorm.state_dict())
    ours.input_norm.load_state_dict(theirs.embeddings.LayerNorm.state_dict())
    ours.token_types.load_state_dict(theirs.embeddings.token_type_embeddings.state_dict())
    table = ours.get_parameter("positions.weight")
    table.copy_(_positions(theirs.embeddings.position_embeddings.weight, len(table), positions))

    rows, exact = _backbone_rows(vocabulary, tokenizer)
    head, source_head, classes = model.head, bert.cls.predictions, vocabulary.num_classes
    head.dense.load_state_dict(source_head.transform.dense.state_dict())
    head.norm.load_state_dict(source_head.transform.LayerNorm.state_dict())
    head.decoder.weight.copy_(source_head.decoder.weight[rows[:classes]])
    # A character that borrows a row must not tie with the row's owner.
    head.decoder.bias.copy_(source_head.decoder.bias[rows[:classes]] - 5.0 * ~exact[:classes])

    if pieces == "characters":
        embeddings = theirs.embeddings.word_embeddings.weight
        known = rows != tokenizer.unk_token_id
        start = _piece_rows(vocabulary, embeddings[rows], known, counts)
        if model.config.pool_pieces:
            start = _fit_means(vocabulary, start, embeddings[rows], known, counts)
        ours.embeddings.pieces.weight.copy_(start)
        _silence_new_parts(model, float(embeddings.std()))


def _backbone_rows(vocabulary: Vocabulary, tokenizer: PreTrainedTokenizerBase) -> tuple[Tensor, Tensor]:
    """For each of our tokens: its character's row in the backbone, and whether that row is its own.

    A character that the backbone lacks borrows from its simplified or lower-case form, or else from [UNK].
    """
    ids = tokenizer.get_vocab()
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
    weighted = means.T * (known.numpy() * [1 + counts.get(name, 0) for name in vocabulary.tokens])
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


def _positions(table: Tensor, size: int, method: str) -> Tensor:
    if method == "interpolate":
        return F.interpolate(table.T[None], size=size, mode="linear", align_corners=True)[0].T
    # The first and last rows have only ever held [CLS] and [SEP], so the repeats leave them out.
    index = torch.arange(size)
    return table[torch.where(index < len(table), index, 1 + (index - 1) % (len(table) - 2))]
