# @package _global_
# The paper's row "-Pho&-Gly".
model:
  glyph: false
  pinyin: false
