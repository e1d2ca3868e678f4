# @package _global_
# As tokenizer=compact: common characters stay whole.
defaults: [full, _self_]

tokenizer:
  size: 12000
  weighting: tokens
