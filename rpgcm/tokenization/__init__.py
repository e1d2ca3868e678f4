"""Text to stroke pieces and back, with character offsets."""

from rpgcm.tokenization.tokenizer import RpgcmTokenizer
from rpgcm.tokenization.training import train_vocabulary
from rpgcm.tokenization.vocabulary import Vocabulary

__all__ = ["RpgcmTokenizer", "Vocabulary", "train_vocabulary"]
