# @package _global_
# The paper's row "-PLCD".
loss:
  loan: 0
