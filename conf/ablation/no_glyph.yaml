# @package _global_
# The paper's row "-Glyph".
defaults: [full, _self_]

model:
  glyph: false
