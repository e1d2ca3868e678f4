"""Any transformers encoder, from the hub or a folder. An RPGCM export is one of them."""

import logging
from typing import Any

import torch
import transformers
from torch import nn
from transformers import PreTrainedModel

from rpgcm.model.table import TableEncoder
from runkit.errors import UserError
from runkit.files.loading import ModelSource


class Encoder(ModelSource):
    @property
    def max_length(self) -> int:
        """In tokens. RoBERTa and its kin number their positions from the one after the padding's id."""
        positions = getattr(self.config, "max_position_embeddings", 512)
        if "roberta" in self.config.model_type:
            positions -= self.config.pad_token_id + 1
        return min(positions, self.tokenizer.model_max_length)

    def row_length(self, wanted: int | None) -> int:
        if wanted and wanted > self.max_length:
            raise UserError(f"batch.length={wanted}, but {self.name} reads {self.max_length} tokens")
        return wanted or min(self.max_length, 512)

    def load(self, auto_class: Any, **settings: Any) -> PreTrainedModel:
        """In fp32. Only a pooler and a task's own head may start afresh."""
        model, report = self.read_model(
            auto_class, dtype=torch.float32, ignore_mismatched_sizes=True, **settings
        )
        prefix = "" if model.base_model is model else f"{model.base_model_prefix}."
        fresh = {*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])}
        if lost := sorted(name for name in fresh if name.startswith(prefix) and "pooler" not in name):
            raise self.error(f"has no weights that fit {lost[0]} ({len(lost)} in all)")
        if auto_class is transformers.AutoModelForMaskedLM and (
            head := sorted(n for n in fresh if "pooler" not in n)
        ):
            raise self.error(f"has no masked-LM head ({head[0]} is missing): name a model from pretraining")
        return model

    def _check_tokenizer(self, tokenizer: Any) -> None:
        super()._check_tokenizer(tokenizer)
        if not tokenizer.is_fast or tokenizer.pad_token_id is None:
            raise self.error("needs an encoder's tokenizer, with offsets and padding")


def quiet_transformers() -> None:
    """For commands, whose own checks take the place of its loading reports."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("DeepSpeed").addFilter(_is_error)  # which saving a model imports, if it is installed


def _is_error(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.ERROR


def encoder_blocks(model: PreTrainedModel) -> list[nn.Module]:
    """Its layers, and RPGCM's glyph and pinyin encoders."""
    layers = {name for name in model._no_split_modules or () if "Embedding" not in name}
    return [
        part for part in model.modules() if type(part).__name__ in layers or isinstance(part, TableEncoder)
    ]


def freeze_glyphs(model: nn.Module) -> None:
    """RPGCM's ResNet then draws each picture's features once, and not in every step."""
    for name, part in model.named_modules():
        if name.endswith("embeddings.glyph"):
            part.requires_grad_(False)
