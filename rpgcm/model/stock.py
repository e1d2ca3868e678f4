"""An RPGCM as one of transformers' own architectures, which loads with no code of ours.

Once it is trained, the input is a plain table. The layers then decide which architecture computes the same.
"""

import re
from typing import Any

import torch
import transformers
from tokenizers import Regex, Tokenizer, normalizers
from torch import Tensor

from rpgcm.hanzi.variants import SELECTORS
from rpgcm.model.config import RpgcmConfig

# By `pre_norm` and `position_encoding`. ESM is known for proteins, but its layers are plain rotary ones.
_MODEL_TYPES = {
    (False, "learned"): "bert",
    (True, "learned"): "roberta-prelayernorm",
    (True, "rotary"): "esm",
}
_COPIED_SETTINGS = (
    *("vocab_size", "hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size"),
    *("hidden_dropout_prob", "attention_probs_dropout_prob", "initializer_range", "layer_norm_eps"),
    *("max_position_embeddings", "pad_token_id", "id2label", "label2id", "problem_type"),
)
# Our modules' names and theirs. Inside the encoder, they are relative to it or to a layer.
_BERT = {
    "embeddings.table": "embeddings.word_embeddings",
    "positions": "embeddings.position_embeddings",
    "token_types": "embeddings.token_type_embeddings",
    "input_norm": "embeddings.LayerNorm",
    "qkv.query": "attention.self.query",
    "qkv.key": "attention.self.key",
    "qkv.value": "attention.self.value",
    "attention_output": "attention.output.dense",
    "attention_norm": "attention.output.LayerNorm",
    "up": "intermediate.dense",
    "down": "output.dense",
    "output_norm": "output.LayerNorm",
    "pooler": "pooler.dense",
    "head.dense": "cls.predictions.transform.dense",
    "head.norm": "cls.predictions.transform.LayerNorm",
    "head.decoder": "cls.predictions",
    "classifier": "classifier",
}
_PRE_NORM = _BERT | {
    "attention_norm": "attention.LayerNorm",
    "output_norm": "intermediate.LayerNorm",
    "final_norm": "LayerNorm",
    "head.dense": "lm_head.dense",
    "head.norm": "lm_head.layer_norm",
    "head.decoder": "lm_head",
}
_ESM = _PRE_NORM | {
    "input_norm": "embeddings.layer_norm",
    "output_norm": "LayerNorm",
    "final_norm": "encoder.emb_layer_norm_after",
}
_NAMES = {"bert": _BERT, "roberta-prelayernorm": _PRE_NORM, "esm": _ESM}


def why_not_stock(config: RpgcmConfig, head: str) -> str | None:
    """The reason that no stock architecture is exactly this model. `head` is such as "ForMaskedLM"."""
    if not config.by_character:
        return "its tokens are pieces of characters: pretrain with model.pool_pieces=embedding"
    if config.fusion_layers and config.fuses_dynamically:
        return (
            "it fuses again between layers, which no table can hold: pretrain with model.fusion_layers=null"
        )
    if (model_type := _MODEL_TYPES.get((config.pre_norm, config.position_encoding))) is None:
        return "no stock architecture has its rotary positions without model.pre_norm=true"
    if model_type == "esm" and head == "ForMultipleChoice":
        return "the stock architecture with its rotary positions has no multiple-choice head"
    return None


@torch.no_grad()
def stock_model(model: Any, head: str) -> Any:
    """With the same logits. The loan head is left out."""
    ours = model.config
    model_type = _MODEL_TYPES[ours.pre_norm, ours.position_encoding]
    settings = {key: getattr(ours, key) for key in _COPIED_SETTINGS} | {
        "type_vocab_size": ours.type_vocab_size
    }
    state = model.state_dict()
    if model_type == "roberta-prelayernorm":  # whose positions start after that of padding
        settings |= {
            "max_position_embeddings": ours.max_position_embeddings + 1,
            "bos_token_id": None,
            "eos_token_id": None,
        }
        state["rpgcm.positions.weight"] = torch.nn.functional.pad(
            state["rpgcm.positions.weight"], (0, 0, 1, 0)
        )
    if model_type == "esm":
        settings |= {
            "position_embedding_type": "rotary",
            "emb_layer_norm_before": True,
            "token_dropout": False,
        }
    auto_class = getattr(transformers, f"AutoModel{head}")
    stock = auto_class.from_config(transformers.AutoConfig.for_model(model_type, **settings)).eval()
    # Their masked-LM classes have no pooler, but AutoModel will look for one in the same file.
    if head == "ForMaskedLM":
        with_pooler = transformers.AutoModel.from_config(stock.config)
        stock.base_model.pooler = with_pooler.pooler
    stock.load_state_dict(_renamed(state, stock), strict=False)
    return stock


def stock_tokenizer(tokenizer: Any, config: RpgcmConfig) -> Any:
    """It drops variation selectors, which our model skips and a stock one would read."""
    pipeline = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    pipeline.normalizer = normalizers.Replace(Regex(f"[{SELECTORS}]"), "")
    inputs = (
        ["input_ids", "token_type_ids", "attention_mask"]
        if config.type_vocab_size
        else ["input_ids", "attention_mask"]
    )
    return transformers.TokenizersBackend(
        tokenizer_object=pipeline,
        model_max_length=tokenizer.model_max_length,
        model_input_names=inputs,
        clean_up_tokenization_spaces=False,
        **tokenizer.special_tokens_map,
    )


def _renamed(state: dict[str, Tensor], stock: Any) -> dict[str, Tensor]:
    names, prefix, renamed = dict(_NAMES[stock.config.model_type]), stock.base_model_prefix, {}
    if hasattr(getattr(stock, "classifier", None), "out_proj"):  # which has the pooler inside it
        names["classifier"] = "classifier.out_proj"
        renamed = {f"classifier.dense.{kind}": state[f"rpgcm.pooler.{kind}"] for kind in ("weight", "bias")}
    for name, tensor in state.items():
        # rpgcm.layers.3.qkv.key.weight gives "rpgcm.", "3", "qkv.key" and "weight".
        encoder, layer, module, kind = re.findall(r"(rpgcm\.)?(?:layers\.(\d+)\.)?(.+)\.(\w+)", name)[0]
        if module in names:
            place = f"{prefix}.encoder.layer.{layer}." if layer else f"{prefix}." if encoder else ""
            renamed[f"{place}{names[module]}.{kind}"] = tensor
    return renamed
