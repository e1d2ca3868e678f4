# @package _global_
# The paper's row "-TLMLM".
masking:
  word: 0
  piece: 0
