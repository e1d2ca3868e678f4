# @package _global_
# A plain character BERT: none of the paper's parts.
defaults: [full, _self_]

tokenizer:
  method: characters
model:
  glyph: false
  pinyin: false
masking:
  word: 0
  piece: 0
loss:
  loan: 0
  cross: 0
