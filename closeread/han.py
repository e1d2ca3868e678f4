"""Which characters count as Han. Each constant is the inside of a regex's character class."""

# The block that modern Chinese uses, for patterns that read an exam's wording or a model's reply.
COMMON_HAN = "\u4e00-\u9fff"

# Every ideograph, and 〇. Unicode keeps planes 2 and 3 for ideographs.
# Stored tokenizers and corpora depend on just this range.
HAN = f"\u3007\u3400-\u4dbf{COMMON_HAN}\uf900-\ufaff\U00020000-\U0003fffd"

# With the radicals, which a PDF's text layer often has in place of the characters that look like them.
HAN_AND_RADICALS = "\u2e80-\u2fdf\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"

# With kana and hangul: the scripts in which each character is matched as a word.
CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
