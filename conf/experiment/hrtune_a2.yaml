# @package _global_
# The paper's a2, and its HR-Qwen2-7B: source deduction.
defaults:
  - override /trainer: zero3
  - override /recipe: hrtune

name: hrtune_a2
data:
  sets: [deduction]
