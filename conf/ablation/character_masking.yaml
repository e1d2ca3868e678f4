# @package _global_
# The paper's row "-TLMLM".
defaults: [full, _self_]

masking:
  word: 0
  piece: 0
