# @package _global_
# 48 layers from scratch, for about 13B characters.
defaults:
  - override /model: large

name: rpgcm_large
batch:
  length: 2048
  rows: 128
  micro_rows: 4
  short_steps: 35000
optimizer:
  name: muon
  lr: 3.0e-4
  muon_lr: 5.0e-4 # the best rate falls with width and with a run's length; no run of this size has tested it
  weight_decay: 0.1
  betas: [0.9, 0.95]
  warmup: 0.02
  cooldown: 0.6
trainer:
  max_steps: 50000
