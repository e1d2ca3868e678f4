# @package _global_
# The paper's row "-PLCD".
defaults: [full, _self_]

loss:
  loan: 0
