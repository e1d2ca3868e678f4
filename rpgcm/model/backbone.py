"""A model to start from: a BERT, a RoBERTa or an RPGCM export."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional as F
from transformers import AutoModel, AutoModelForMaskedLM

from rpgcm.model.config import RpgcmConfig
from rpgcm.model.heads import RpgcmForMaskedLM
from rpgcm.tokenization.vocabulary import SPECIAL_TOKENS
from runkit.errors import UserError
from runkit.files.loading import ModelSource

COMPOSER_FOLDER, COMPOSER_WEIGHTS = "composer", "weights.safetensors"  # in an export
_SHAPE = ("hidden_size", "num_hidden_layers", "num_attention_heads", "intermediate_size")
_OWN_SHAPE = ("pre_norm", "position_encoding", "max_position_embeddings", "glyph", "pinyin", "pinyin_size")
_OWN_FUSION = ("composed_size", "fusion", "fusion_layers", "fusion_rank", "initializer_range")


@dataclass(frozen=True)
class BertWeights:
    """A BERT's or a RoBERTa's, in one form."""

    encoder: Any  # the base model
    ids: dict[str, int]  # of its characters, and of its special tokens under our names for them
    rows: Tensor
    positions: Tensor  # from the first token's on
    head_dense: Any
    head_norm: Any
    head_rows: Tensor
    head_bias: Tensor
    pooler: dict[str, Tensor] | None


class Backbone(ModelSource):
    """On the hub or in a folder. Its weights are not read until they are asked for."""

    def __init__(self, name: str) -> None:
        super().__init__(name, "model.backbone")
        self.is_rpgcm = self.config.model_type == "rpgcm"
        if self.is_rpgcm and not self.config.by_character:
            raise self.error(
                "an RPGCM whose tokens are pieces: raise trainer.max_steps in its own run instead"
            )
        if not self.is_rpgcm and (
            self.config.model_type not in ("bert", "roberta") or self.config.hidden_act != "gelu"
        ):
            raise self.error(
                f"a {self.config.model_type} model, not an RPGCM, or a BERT or RoBERTa with GELU"
            )

    @property
    def characters(self) -> list[str]:
        """Those that the backbone has a row for."""
        ids = self.tokenizer.get_vocab()
        return sorted((token for token in ids if len(token) == 1), key=ids.__getitem__)

    @cached_property
    def composer_folder(self) -> Path:
        """Of an RPGCM export."""
        root = Path(self.name)
        if not root.is_dir():
            with self.reading():
                root = Path(snapshot_download(self.name, allow_patterns=f"{COMPOSER_FOLDER}/*"))
        if not (root / COMPOSER_FOLDER).is_dir():
            raise self.error(f"has no {COMPOSER_FOLDER}/ folder: name the model/ folder of a pretraining run")
        return root / COMPOSER_FOLDER

    def check_fits(self, config: RpgcmConfig, freeze_resnet: bool = True) -> None:
        if self.is_rpgcm and not config.by_character:
            raise self.error("needs model.pool_pieces=embedding")
        keys = (*_SHAPE, *_OWN_SHAPE, *_OWN_FUSION) if self.is_rpgcm else _SHAPE
        needed = {"pre_norm": False, "position_encoding": "learned"}
        needed |= {key: getattr(self.config, key) for key in keys}
        if wrong := [
            f"model.{key}={value}".replace(" ", "")
            for key, value in needed.items()
            if getattr(config, key) != value
        ]:
            raise UserError(f"model.backbone={self.name} needs {' '.join(wrong)}; null starts from scratch")
        if self.is_rpgcm:
            with self.reading(), safe_open(self.composer_folder / COMPOSER_WEIGHTS, "pt") as file:
                trained = any(name.startswith("resnet.") for name in file.offset_keys())
            if config.glyph and trained == freeze_resnet:
                raise self.error(f"needs model.freeze_resnet={str(not trained).lower()}, as it was trained")
        elif config.by_character and not self.config.tie_word_embeddings:
            raise self.error("its head is not tied to its embeddings, as ours is: set model.pool_pieces=true")

    def load(self, new_head: bool = False) -> Any:
        """As a masked language model, in fp32. Only with `new_head` may its head start at random."""
        model, report = self.read_model(AutoModelForMaskedLM, dtype=torch.float32)
        missing = sorted(report["missing_keys"])
        if lost := [name for name in missing if name.startswith(f"{model.base_model_prefix}.")]:
            raise self.error(f"has no weights for {lost[0]} ({len(lost)} in all)")
        if missing and not new_head:
            raise self.error(
                f"has no masked-LM head ({missing[0]} is missing): name a model that was saved from "
                "pretraining, or set model.new_head=true to start the head at random"
            )
        return model

    def bert_weights(self, new_head: bool = False) -> BertWeights:
        model, tokenizer = self.load(new_head).requires_grad_(False), self.tokenizer
        encoder, positions = model.base_model, model.base_model.embeddings.position_embeddings.weight
        if self.config.model_type == "bert":
            dense, norm = model.cls.predictions.transform.dense, model.cls.predictions.transform.LayerNorm
        else:  # RoBERTa numbers its positions from the one after the padding's id
            dense, norm = model.lm_head.dense, model.lm_head.layer_norm
            positions = positions[self.config.pad_token_id + 1 :]
        roles = ("pad", "unk", "cls", "sep", "mask")
        specials = [getattr(tokenizer, f"{role}_token_id") for role in roles]
        if None in specials:
            raise self.error(f"its tokenizer has no {roles[specials.index(None)]} token")
        ids = {name: index for name, index in tokenizer.get_vocab().items() if len(name) == 1}
        ids |= zip(SPECIAL_TOKENS, specials, strict=True)
        # A masked language model leaves the pooler out, though its file may have one.
        base, report = self.read_model(AutoModel, dtype=torch.float32)
        pooler = None if report["missing_keys"] else base.pooler.dense.state_dict()
        rows, decoder = encoder.embeddings.word_embeddings.weight, model.get_output_embeddings()
        return BertWeights(encoder, ids, rows, positions, dense, norm, decoder.weight, decoder.bias, pooler)


@torch.no_grad()
def copy_encoder(model: RpgcmForMaskedLM, bert: BertWeights, positions: str) -> None:
    """All but the tables of tokens. `positions` is "extend", which repeats the rows, or "interpolate"."""
    ours, theirs = model.rpgcm, bert.encoder
    layer: Any
    for layer, source in zip(ours.layers, theirs.encoder.layer, strict=True):
        attention = source.attention.self
        for name in ("weight", "bias"):
            parts = (attention.query, attention.key, attention.value)
            layer.set_projections(name, *(part.get_parameter(name) for part in parts))
        layer.attention_output.load_state_dict(source.attention.output.dense.state_dict())
        layer.attention_norm.load_state_dict(source.attention.output.LayerNorm.state_dict())
        layer.up.load_state_dict(source.intermediate.dense.state_dict())
        layer.down.load_state_dict(source.output.dense.state_dict())
        layer.output_norm.load_state_dict(source.output.LayerNorm.state_dict())
    ours.input_norm.load_state_dict(theirs.embeddings.LayerNorm.state_dict())
    # A RoBERTa has one token type, which then serves for both.
    ours.get_parameter("token_types.weight").copy_(theirs.embeddings.token_type_embeddings.weight[:2])
    table = ours.get_parameter("positions.weight")
    table.copy_(_positions(bert.positions, len(table), positions))
    if ours.pooler is not None and bert.pooler:
        ours.pooler.load_state_dict(bert.pooler)
    model.head.dense.load_state_dict(bert.head_dense.state_dict())
    model.head.norm.load_state_dict(bert.head_norm.state_dict())


def _positions(table: Tensor, size: int, method: str) -> Tensor:
    if method == "interpolate":
        return F.interpolate(table.T[None], size=size, mode="linear", align_corners=True)[0].T
    # The first and last rows have only ever held [CLS] and [SEP], so the repeats leave them out.
    index = torch.arange(size)
    return table[torch.where(index < len(table), index, 1 + (index - 1) % (len(table) - 2))]
