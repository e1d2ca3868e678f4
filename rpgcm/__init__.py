"""RPGCM, a BERT over stroke radicals, glyphs and pinyin. Importing it registers the Auto classes."""

import transformers as _hf

from rpgcm import model as _model
from rpgcm.inference import fill_mask
from rpgcm.tokenization import RpgcmTokenizer as _Tokenizer

__all__ = ["fill_mask"]

_hf.AutoConfig.register("rpgcm", _model.RpgcmConfig)
_hf.AutoTokenizer.register(_model.RpgcmConfig, _Tokenizer)
_hf.AutoModel.register(_model.RpgcmConfig, _model.RpgcmModel)
_hf.AutoModelForMaskedLM.register(_model.RpgcmConfig, _model.RpgcmForMaskedLM)
_hf.AutoModelForSequenceClassification.register(_model.RpgcmConfig, _model.RpgcmForSequenceClassification)
_hf.AutoModelForTokenClassification.register(_model.RpgcmConfig, _model.RpgcmForTokenClassification)
_hf.AutoModelForMultipleChoice.register(_model.RpgcmConfig, _model.RpgcmForMultipleChoice)
