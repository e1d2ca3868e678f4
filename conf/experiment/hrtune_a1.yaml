# @package _global_
# The paper's a1: source interpretation.
defaults:
  - override /trainer: zero3
  - override /recipe: hrtune

name: hrtune_a1
data:
  sets: [interpretation]
