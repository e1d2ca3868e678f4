"""Start RPGCM with no backbone, knowing what it would otherwise spend its first steps on."""

from collections.abc import Mapping
from typing import cast

import torch

from rpgcm.model.encoder import Layer
from rpgcm.model.heads import RpgcmForMaskedLM
from rpgcm.model.rotary import rotary_factors, rotate
from rpgcm.tokenization.vocabulary import Vocabulary

_PEAK_SCORE = 12.0  # of a head's attention, at its chosen distance


def unigram_bias(vocabulary: Vocabulary, counts: Mapping[str, int]) -> torch.Tensor:
    """With this bias, the character head starts as a unigram model."""
    frequency = torch.tensor(
        [counts.get(name, 0) + 0.5 for name in vocabulary.tokens[: vocabulary.num_classes]]
    )
    return (frequency / frequency.sum()).log()


@torch.no_grad()
def start_at_neighbours(model: RpgcmForMaskedLM) -> None:
    """With rotary positions, the heads start by looking 1 back, 1 ahead, 2 back, and so on.

    From uniform attention, a short run spends most of its steps finding the neighbours. Every key gets one
    bias, and every query the same bias turned by its head's distance, so their product peaks there.
    """
    heads = torch.arange(model.config.num_attention_heads)
    size = model.config.hidden_size // len(heads)
    fast = size // 8 + 1  # the dimensions that turn by at least 0.1 a position
    key = torch.zeros(len(heads), size)
    key[:, :fast] = (_PEAK_SCORE * size**0.5 / fast) ** 0.5
    query = rotate(key[:, None], rotary_factors((heads // 2 + 1) * (heads % 2 * 2 - 1), size))
    for layer in model.rpgcm.layers:
        cast(Layer, layer).set_projections("bias", query.flatten(), key.flatten(), torch.zeros(key.numel()))
