# @package _global_
# The paper's row "-Pho&-Gly".
defaults: [full, _self_]

model:
  glyph: false
  pinyin: false
