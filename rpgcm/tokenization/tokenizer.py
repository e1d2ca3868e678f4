"""The transformers tokenizer: a vocabulary's spellings, compiled into a `tokenizers` pipeline.

Pieces never cross characters, so encoding is a look-up. The normalizer rewrites 清 as 清<清2>, the
pre-tokenizer makes each source character a word, and the model splits that word into its tokens. All of it
runs in Rust, so offsets, truncation, overflow and `word_ids()` (the character index) are the library's own.
"""

from pathlib import Path
from textwrap import wrap
from typing import Any

from sentencepiece import SentencePieceNormalizer, sentencepiece_model_pb2, set_min_log_level
from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors
from transformers import TokenizersBackend

from rpgcm.tokenization.vocabulary import CLS, FIRST_CHARACTER, SEP, SPECIAL_TOKENS, UNK, Vocabulary

VOCABULARY_FILE = "vocabulary.json"
_MAX_CLASS_SIZE = 9000  # Oniguruma allows 10,000 ranges in a character class


class RpgcmTokenizer(TokenizersBackend):
    """A token is a character or, in the paper's model, a piece of one. Any text round-trips.

    A character that the vocabulary lacks becomes UTF-8 bytes.
    """

    vocabulary: Vocabulary  # the pieces behind the tokens

    vocab_files_names = {"tokenizer_file": "tokenizer.json", "spellings_file": VOCABULARY_FILE}  # noqa: RUF012
    model_input_names = ["input_ids", "token_type_ids", "attention_mask"]  # noqa: RUF012

    @classmethod
    def from_vocabulary(cls, vocabulary: Vocabulary, max_length: int = 2048) -> "RpgcmTokenizer":
        roles = ("pad_token", "unk_token", "cls_token", "sep_token", "mask_token")
        tokenizer = cls(
            tokenizer_object=_compile(vocabulary),
            model_max_length=max_length,
            clean_up_tokenization_spaces=False,
            **dict(zip(roles, SPECIAL_TOKENS, strict=True)),
        )
        tokenizer.vocabulary = vocabulary
        return tokenizer

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> "RpgcmTokenizer":
        tokenizer = super().from_pretrained(*args, **kwargs)
        # Read now: the folder may be gone by the time the tokenizer is saved.
        file = tokenizer.init_kwargs.get("spellings_file") or Path(tokenizer.name_or_path, VOCABULARY_FILE)
        tokenizer.vocabulary = Vocabulary.load(Path(file))
        return tokenizer

    def _save_pretrained(
        self, save_directory: Any, file_names: tuple[str, ...], *args: Any, **kwargs: Any
    ) -> Any:
        file = Path(save_directory) / VOCABULARY_FILE
        self.vocabulary.save(file)
        return super()._save_pretrained(save_directory, (*file_names, str(file)), *args, **kwargs)


def _compile(vocabulary: Vocabulary) -> Tokenizer:
    expansions: dict[str, str] = {}
    for (character, index), name in zip(vocabulary.slots, vocabulary.tokens[FIRST_CHARACTER:], strict=True):
        if index:
            expansions[character] = expansions.get(character, character) + name

    if expansions:  # with equal scores, Unigram takes the fewest tokens: a look-up, whatever cut the pieces
        tokenizer = Tokenizer(
            models.Unigram([(name, -1.0) for name in vocabulary.tokens], UNK, byte_fallback=True)
        )
    else:  # the prefix is never used, but it tells pipelines that each character is a word, as BERT's does
        ids = {name: index for index, name in enumerate(vocabulary.tokens)}
        tokenizer = Tokenizer(
            models.BPE(ids, [], unk_token="[UNK]", continuing_subword_prefix="##", byte_fallback=True)
        )
    tokenizer.add_special_tokens(list(SPECIAL_TOKENS))
    word = r"[\s\S]"
    if expansions:
        tokenizer.normalizer = normalizers.Sequence(
            [
                # Precompiled would drop a two-byte combining mark after a rewritten character: fence it off.
                normalizers.Replace(Regex("(?<=[\\s\\S])(?=[\u0300-\u07ff])"), "\x01"),
                normalizers.Precompiled(character_map(expansions)),
                normalizers.Replace(Regex("\x01(?=[\u0300-\u07ff])"), ""),
            ]
        )
        # Text that itself reads 清<清2> is no trouble: its second 清 has been rewritten too.
        classes = wrap("".join(sorted(expansions)), _MAX_CLASS_SIZE)
        word = rf"([{']|['.join(classes)}])(?:<\1[0-9]+>)+|{word}"
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(word), "isolated")
    tokenizer.post_processor = processors.TemplateProcessing(
        single="[CLS] $A [SEP]",
        pair="[CLS] $A [SEP] $B:1 [SEP]:1",
        special_tokens=[("[CLS]", CLS), ("[SEP]", SEP)],
    )
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace(Regex(r"\A<.[0-9]+>\z"), ""), decoders.ByteFallback(), decoders.Fuse()]
    )
    return tokenizer


def character_map(rules: dict[str, str]) -> bytes:
    """The trie that `Precompiled` reads, which is SentencePiece's format."""
    set_min_log_level(1)
    spec = SentencePieceNormalizer(norm_map=list(rules.items())).serialized_normalizer_spec()
    message = sentencepiece_model_pb2.NormalizerSpec.FromString(spec)  # type: ignore[attr-defined]
    return bytes(message.precompiled_charsmap)
