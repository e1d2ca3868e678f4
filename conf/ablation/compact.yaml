# @package _global_
# As tokenizer=compact: common characters stay whole.
tokenizer:
  size: 12000
  weighting: tokens
