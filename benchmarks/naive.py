"""RPGCM as the paper reads: a ResNet pass for every token, padded sequences, and logits at every position.

It runs on the fast model's own parameters with stock PyTorch operations, so it is both a peer for the
benchmark and the reference that the tests hold the fast path to.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from rpgcm.model import RpgcmModel
from rpgcm.pretrain.batch import Batch
from rpgcm.pretrain.objective import PieceObjective, Scores, classify
from rpgcm.tokenization.vocabulary import PAD


class NaiveObjective(nn.Module):
    """Takes the place of a `PieceObjective` whose model has learned positions and BERT's normalisation."""

    def __init__(self, fast: PieceObjective) -> None:
        super().__init__()
        self.fast, self.model, self.classes = fast, fast.model, fast.classes

    def forward(self, batch: Batch) -> dict[str, Scores]:
        fast, encoder, packed = self.fast, self.fast.model.rpgcm, batch.packed
        lengths = packed.lengths[:-1]  # the last sequence is filler

        def padded(flat: Tensor) -> Tensor:
            return pad_sequence(list(flat[: batch.positions].split(lengths)), batch_first=True)

        real = padded(torch.ones_like(packed.positions, dtype=torch.bool))
        hidden = _encode(encoder, padded(packed.inputs), padded(packed.positions), real)
        at = {task: real.flatten().nonzero()[where, 0] for task, where in batch.where.items()}
        labels = batch.labels
        candidates = encoder.embeddings.inputs[labels["loan"][labels["loan"] != PAD]]
        candidate_pieces = encoder.input_fusion(_embed(encoder, candidates))[0]
        return {
            "character": classify(fast.character_logits(hidden)[at["character"]], labels["character"]),
            "piece": classify(fast.piece_head(hidden)[at["piece"]], labels["piece"]),
            "pinyin": fast.score_pinyin(hidden[at["pinyin"]], labels["pinyin"]),
            "glyph": fast.score_glyph(hidden[at["glyph"]], labels["glyph"]),
            "loan": fast.score_loan(hidden[at["loan"]], batch, candidate_pieces),
        }


def _embed(model: RpgcmModel, inputs: Tensor) -> Tensor:
    embeddings = model.embeddings
    assert embeddings.glyph is not None and embeddings.pinyin is not None
    pieces, glyphs, readings = inputs.unbind(-1)
    glyph = embeddings.glyph_projection(embeddings.glyph.encode(glyphs))
    slots, linear = (
        embeddings.pinyin.symbols(embeddings.pinyin.slots[readings]),
        embeddings.pinyin.convolution,
    )
    pinyin = F.conv1d(slots.mT, linear.weight.unflatten(1, (3, -1)).mT, linear.bias).max(-1).values
    features = (
        embeddings.pieces(pieces),
        embeddings.glyph_norm(glyph.float()),
        embeddings.pinyin_norm(pinyin.float()),
    )
    return torch.stack(features, dim=1)


def _encode(model: RpgcmModel, inputs: Tensor, positions: Tensor, real: Tensor) -> Tensor:
    """[B, L, 3] -> [B * L, D]."""
    config = model.config
    assert model.positions is not None and not config.pre_norm and not config.pool_pieces
    assert model.token_types is not None

    def drop(x: Tensor) -> Tensor:
        return F.dropout(x, config.hidden_dropout_prob * model.training)

    features = _embed(model, inputs.flatten(0, 1))
    hidden = (
        model.input_fusion(features)[0] + model.positions(positions.flatten()) + model.token_types.weight[0]
    )
    hidden = drop(model.input_norm(hidden))
    layer: Any
    for index, layer in enumerate(model.layers):
        if str(index) in model.context_fusions:
            hidden = model.context_fusions[str(index)](hidden, features, None)[0]
        qkv = layer.qkv(hidden).view(*real.shape, 3, layer.heads, -1)
        dropout = config.attention_probs_dropout_prob * model.training
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        context = F.scaled_dot_product_attention(query, key, value, real[:, None, None], dropout).transpose(
            1, 2
        )
        hidden = layer.attention_norm(hidden + drop(layer.attention_output(context.reshape_as(hidden))))
        hidden = layer.output_norm(hidden + drop(layer.down(F.gelu(layer.up(hidden)))))
    return hidden
