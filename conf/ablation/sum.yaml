# @package _global_
# The paper's row "Sum".
defaults: [full, _self_]

model:
  fusion: sum
