# @package _global_
# The paper's row "Sum".
model:
  fusion: sum
