# @package _global_
# The paper's row "-Glyph".
model:
  glyph: false
