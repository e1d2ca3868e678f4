"""A transformers decoder, made to train on packed examples. It is built on the meta device."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import AttentionInterface, AutoModelForCausalLM, PreTrainedConfig

from hrtune.loss import LossHead
from runkit.errors import UserError, import_extra

# Each has plain causal attention, and logits that are the head's own output.
FAMILIES = ("qwen2", "qwen3", "llama", "mistral")


@dataclass(frozen=True)
class Lora:
    rank: int
    alpha: float


def packed_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Any, *, lengths: list[int], **options: Any
) -> tuple[Tensor, None]:
    """[1, heads, T, size] -> [1, T, heads, size]. An example attends to itself alone, so there is no mask."""
    settings = {
        "dropout_p": options["dropout"],
        "scale": options["scaling"],
        "is_causal": True,
        "enable_gqa": True,
    }
    parts = zip(*(tensor.split(lengths, dim=2) for tensor in (query, key, value)), strict=True)
    outputs = [F.scaled_dot_product_attention(*part, **settings).transpose(1, 2) for part in parts]
    return torch.cat(outputs, dim=1), None


def check_fits(config: PreTrainedConfig, length: int) -> None:
    if config.model_type not in FAMILIES:
        raise UserError(
            f"{config.name_or_path}: a {config.model_type} model, not one of {', '.join(FAMILIES)}"
        )
    if getattr(config, "quantization_config", None):
        raise UserError(f"{config.name_or_path}: a quantized model cannot be tuned: name its original")
    limit = min(config.max_position_embeddings, getattr(config, "sliding_window", None) or length)
    if length > limit:
        raise UserError(f"batch.length={length}, but {config.name_or_path} attends to {limit} tokens")


def build_network(
    config: PreTrainedConfig, lora: Lora | None = None, frozen_dtype: torch.dtype = torch.float32
) -> Any:
    """With `lora`, only the adapters are trained, and the rest is held in `frozen_dtype`."""
    AttentionInterface.register("packed", packed_attention)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(
            config,
            attn_implementation="packed",
            dtype=frozen_dtype if lora else torch.float32,
            trust_remote_code=False,
        )
        if lora:
            peft = import_extra("peft", "lora")
            settings = peft.LoraConfig(r=lora.rank, lora_alpha=lora.alpha, target_modules="all-linear")
            peft.inject_adapter_in_model(settings, model)
            for name, part in model.named_modules():
                if name.endswith(("lora_A", "lora_B")):
                    part.float()
    model.lm_head = LossHead(model.lm_head.weight)
    # Not as buffers, which a 16-bit run would cast: in bf16, the angle at position 2,000 is off by radians.
    rotary = model.model.rotary_emb = type(model.model.rotary_emb)(config)
    for name, frequencies in list(rotary.named_buffers()):
        delattr(rotary, name)
        vars(rotary)[name] = frequencies.data
    return model
