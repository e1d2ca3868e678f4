"""The architecture's settings, as stored in an export's config.json."""

from huggingface_hub.dataclasses import strict
from transformers import PreTrainedConfig

FORMAT_VERSION = 2


@strict
class RpgcmConfig(PreTrainedConfig):
    """Defaults are the base model's. The table sizes come from `Lexicon.sizes`."""

    model_type = "rpgcm"

    format_version: int = FORMAT_VERSION

    vocab_size: int = 261  # tokens
    num_pieces: int = 261
    num_characters: int = 261  # width of the character head
    num_glyphs: int = 1
    num_readings: int = 1
    pinyin_symbols: list[str] | tuple[str, ...] = ("-",)
    pad_token_id: int = 0

    # A token is a whole character, with one row in a table. If false, as in the paper, it is a piece of one.
    by_character: bool = False
    composed_size: int = 128  # by character: the width at which pieces, glyph and pinyin are fused
    loan_temperature: float = 0.1
    tie_word_embeddings: bool = False

    hidden_size: int = 768
    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    pre_norm: bool = False  # BERT normalises after each block; a deep stack from scratch needs it before
    hidden_dropout_prob: float | int = 0.1
    attention_probs_dropout_prob: float | int = 0.1
    initializer_range: float = 0.02
    layer_norm_eps: float = 1e-12
    type_vocab_size: int = 2  # 0 for no token types

    max_position_embeddings: int = 2048
    position_encoding: str = "learned"  # or "rotary"
    position_unit: str = "character"  # a character's pieces share a position; or "piece"
    pool_pieces: bool = False  # the layers see the mean of a character's pieces, as one position

    glyph: bool = True
    pinyin: bool = True
    pinyin_size: int = 64  # width of a slot's embedding
    fusion: str = "dynamic"  # or "sum", "concat"
    fusion_layers: list[int] | tuple[int, ...] = (6,)  # dynamic fusion runs again before these layers
    fusion_rank: int = 64

    @property
    def modalities(self) -> list[str]:
        """The embeddings that are fused, in the order of the fusion weights."""
        return ["piece", *(name for name in ("glyph", "pinyin") if getattr(self, name))]

    @property
    def fuses_dynamically(self) -> bool:
        return self.fusion == "dynamic" and len(self.modalities) > 1

    @property
    def feature_size(self) -> int:
        """The width of the embeddings that are fused."""
        return self.composed_size if self.by_character else self.hidden_size

    def validate_architecture(self) -> None:
        if self.format_version > FORMAT_VERSION:
            raise ValueError(f"format version {self.format_version} needs a newer release of rpgcm")
        for key, choices in (
            ("fusion", ("dynamic", "sum", "concat")),
            ("position_encoding", ("learned", "rotary")),
            ("position_unit", ("character", "piece")),
        ):
            if getattr(self, key) not in choices:
                raise ValueError(f"{key} is {getattr(self, key)!r}, not one of {', '.join(choices)}")
        if self.pool_pieces and self.position_unit != "character":
            raise ValueError("position_unit=piece needs pool_pieces=false")
        if self.by_character and (self.pool_pieces or self.position_unit != "character"):
            raise ValueError("by_character leaves no pieces to pool or to count")
        if self.hidden_size % (2 * self.num_attention_heads):
            raise ValueError("hidden_size must be an even multiple of num_attention_heads")
        if not all(0 < layer < self.num_hidden_layers for layer in self.fusion_layers):
            raise ValueError(f"fusion_layers must lie between 1 and {self.num_hidden_layers - 1}")
        if list(self.fusion_layers) != sorted(set(self.fusion_layers)):
            raise ValueError("fusion_layers must rise, with no repeats")
