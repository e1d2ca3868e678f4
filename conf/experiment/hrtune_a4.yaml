# @package _global_
# The paper's a4: both sets.
defaults:
  - override /trainer: zero3
  - override /recipe: hrtune

name: hrtune_a4
data:
  sets: [interpretation, deduction]
