# @package _global_
# The paper's a3: source deduction without references to the sources.
defaults:
  - override /trainer: zero3
  - override /recipe: hrtune

name: hrtune_a3
data:
  sets: [deduction]
  cite: false
