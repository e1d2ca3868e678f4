"""RPGCM as plain transformers modules."""

from rpgcm.model.config import RpgcmConfig
from rpgcm.model.heads import (
    RpgcmForMaskedLM,
    RpgcmForMultipleChoice,
    RpgcmForSequenceClassification,
    RpgcmForTokenClassification,
)
from rpgcm.model.modeling import RpgcmModel

__all__ = [
    "RpgcmConfig",
    "RpgcmForMaskedLM",
    "RpgcmForMultipleChoice",
    "RpgcmForSequenceClassification",
    "RpgcmForTokenClassification",
    "RpgcmModel",
]
