# @package _global_
# 48 layers from scratch, for about 13B characters.
defaults:
  - override /model: large

name: rpgcm_large
batch:
  length: 2048
  rows: 128
  micro_rows: 4
optimizer:
  lr: 2.0e-4
  weight_decay: 0.1
  betas: [0.9, 0.95]
trainer:
  max_steps: 50000
