# @package _global_
# The paper's row "-CACD".
defaults: [full, _self_]

loss:
  cross: 0
