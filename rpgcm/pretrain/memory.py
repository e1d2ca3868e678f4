"""How much memory a pretraining run needs, from its settings alone."""

import torch

from rpgcm.model import RpgcmConfig, RpgcmForMaskedLM

# Table sizes of a typical corpus, for use before the real one is prepared.
TYPICAL_SIZES = {"num_pieces": 6000, "num_characters": 14_000}
_POSITIONS_PER_CHARACTER = 1.35
_RESNET_BYTES_PER_IMAGE = 250_000
_DISTINCT_IMAGES_PER_POSITION = 0.4


def count_parameters(config: RpgcmConfig) -> int:
    with torch.device("meta"):
        return RpgcmForMaskedLM(config).num_parameters()


def training_bytes(
    config: RpgcmConfig, *, rows: int, length: int, half_precision: bool, checkpointing: bool, on_cpu: bool
) -> int:
    """The peak for one device, when documents fill whole rows."""
    value = 2 if half_precision else 4
    # Weights, gradients and Adam's two moments in fp32, and autocast's copy of the weights.
    state = count_parameters(config) * (16 + 2 * half_precision)

    sequence = length * _POSITIONS_PER_CHARACTER
    size = config.hidden_size
    layer = (10 * value + 8) * size + 2 * value * config.intermediate_size
    if on_cpu:  # attention keeps its weights there, and with dropout also the mask and their product
        copies = 3 if config.attention_probs_dropout_prob else 1
        layer += copies * value * int(sequence) * config.num_attention_heads
    layers = config.num_hidden_layers
    position: float = 4 * size * layers + 2 * layer if checkpointing else layer * (layers + 1)
    position += 0.15 * 12 * config.num_characters + 60 * size
    position += config.glyph * _DISTINCT_IMAGES_PER_POSITION * _RESNET_BYTES_PER_IMAGE
    return int(state + rows * sequence * position)
