# @package _global_
# The paper's row "Concatenate".
model:
  fusion: concat
