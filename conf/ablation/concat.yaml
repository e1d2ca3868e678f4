# @package _global_
# The paper's row "Concatenate".
defaults: [full, _self_]

model:
  fusion: concat
