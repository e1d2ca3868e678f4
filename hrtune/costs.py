"""What one rank holds while it tunes a decoder, worked out from its config."""

from typing import Any

from hrtune.loss import LOGITS_AT_ONCE
from runkit.distributed.footprint import Workload
from runkit.distributed.layout import Layout


def workload(network: Any, layout: Layout, tokens: int, checkpointing: bool) -> Workload:
    """For a micro-batch of `tokens`. The network may be on the meta device."""
    config, layers, head = network.config, network.model.layers, network.lm_head.weight
    value = 4 if layout.precision == "32-true" else 2
    # Saved by a layer: two norms' inputs in fp32; their outputs and attention's four; the MLP's four.
    per_layer = tokens * (
        8 * config.hidden_size + value * (8 * config.hidden_size + 4 * config.intermediate_size)
    )
    activations = per_layer + len(layers) * (tokens * 4 * config.hidden_size if checkpointing else per_layer)
    loss = (4 + value) * LOGITS_AT_ONCE[layout.accelerator] + value * head.numel() * head.requires_grad
    trained = sum(weight.numel() for weight in network.parameters() if weight.requires_grad)
    frozen = [weight for weight in network.parameters() if not weight.requires_grad]
    layer = sum(weight.numel() for weight in layers[0].parameters())
    return Workload(
        trained=trained,
        frozen=sum(weight.nbytes for weight in frozen) // 4,  # counted in fp32 values
        gathered=head.numel() * (2 - config.tie_word_embeddings) + 2 * layer,
        activation_bytes=activations + loss,
        built_whole=False,
    )
