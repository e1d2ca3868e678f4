"""What pretraining costs in memory and arithmetic."""

import numpy as np
import torch

from rpgcm.model import RpgcmConfig, RpgcmForMaskedLM
from rpgcm.model.glyph import GlyphEncoder
from rpgcm.pretrain.batch import Batch
from rpgcm.pretrain.corpus import DOCUMENT_START
from rpgcm.pretrain.rows import TrainingRows
from runkit.distributed.footprint import Workload
from runkit.distributed.layout import Layout

# Table sizes of a typical corpus, for use before the real one is prepared.
TYPICAL_SIZES = {"num_pieces": 6000, "num_characters": 14_000, "vocab_size": 14_000}
_RESNET_VALUES = 30_000  # kept for each picture
_FUSION_BYTES = 30  # kept for each position and hidden unit


def count_parameters(config: RpgcmConfig) -> int:
    """Those of pretraining. An export whose tokens are characters has a row for every other one too."""
    with torch.device("meta"):
        count = RpgcmForMaskedLM(config).num_parameters()
    return count + config.num_pieces * config.composed_size if config.by_character else count


def sequence_length(rows: TrainingRows, size: int) -> float:
    """The characters that one attends to on average, in the worst of the first few micro-batches."""

    def lengths(sample: int) -> np.ndarray:
        row = rows[sample]
        return np.diff([0, *np.flatnonzero(row & DOCUMENT_START), len(row)])

    batches = (
        np.concatenate([lengths(first + i) for i in range(size)]) for first in range(0, 16 * size, size)
    )
    return max(float((batch**2).sum() / batch.sum()) for batch in batches)


def workload(
    config: RpgcmConfig,
    layout: Layout,
    *,
    positions: float,
    sequence: float,
    checkpointing: bool,
    freeze_resnet: bool,
    muon: bool,
) -> Workload:
    """For micro-batches of `positions` in all, in sequences of about `sequence` positions."""
    with torch.device("meta"):
        model = RpgcmForMaskedLM(config)
        resnet = sum(p.numel() for p in GlyphEncoder(1).parameters()) if config.glyph else 0
    size, layers = config.hidden_size, config.num_hidden_layers
    if config.by_character:  # a frozen ResNet has done its work before training starts
        weights, frozen = count_parameters(config) + (0 if freeze_resnet else resnet), 0
    else:
        weights = model.num_parameters() + size * (config.num_pieces + size)  # with the `Objective`'s heads
        frozen = resnet if freeze_resnet else 0
    in_layers = sum(p.numel() for p in model.rpgcm.layers.parameters())

    # Bytes for each position: what a layer keeps for the backward pass, and what the character head does.
    value = 4 if layout.precision == "32-true" else 2
    layer: float = (6 * value + 10) * size + 2 * value * config.intermediate_size
    if layout.accelerator == "cpu":  # attention keeps its weights there, each with a byte of dropout's mask
        layer += (value + bool(config.attention_probs_dropout_prob)) * sequence * config.num_attention_heads
    head = 0.15 * 12 * config.num_characters
    encoder = 4 * size * layers + max(2 * layer, head) if checkpointing else layer * layers + max(layer, head)
    activations = positions * (encoder + _FUSION_BYTES * size)
    distinct = min(positions, 10 * positions**0.6)  # Heaps' law, fitted to classical text
    if config.by_character:  # every listed character is composed, for the head
        distinct = config.num_characters
        activations += distinct * _FUSION_BYTES * size
    if resnet and not freeze_resnet:
        activations += distinct * _RESNET_VALUES * value
    gathered = weights - in_layers + 2 * in_layers // layers
    return Workload(weights - frozen, frozen, gathered, activations, with_one_moment=in_layers if muon else 0)


def training_flops(config: RpgcmConfig, classes: int, batch: Batch) -> int:
    """Forward and backward, of the Transformer's layers and the character head: the ResNet is left out."""
    size, lengths = config.hidden_size, batch.layer_lengths
    if config.by_character and batch.plan.sample:
        classes = len(batch.plan.sample.classes)
    dense = sum(lengths) * size * (4 * size + 2 * config.intermediate_size)
    attention = 2 * size * sum(length**2 for length in lengths)
    head = len(batch.where["character"]) * size * (size + classes)
    unread = max(sum(lengths) - sum(map(len, batch.where.values())), 0)  # the last layer skips these
    skipped = unread * size * (size + 2 * config.intermediate_size)
    return 6 * (config.num_hidden_layers * (dense + attention) - skipped + head)


def flops_per_position(config: RpgcmConfig, sequence: float, masked: float, classes: int) -> float:
    """An estimate of `training_flops`, in sequences of `sequence` positions of which a share is `masked`."""
    size = config.hidden_size
    layer = size * (4 * size + 2 * config.intermediate_size + 2 * sequence)
    return 6 * (config.num_hidden_layers * layer + masked * size * (size + classes))
