# @package _global_
# The paper's full model: the row with which the others are compared.
