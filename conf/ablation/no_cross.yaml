# @package _global_
# The paper's row "-CACD".
loss:
  cross: 0
