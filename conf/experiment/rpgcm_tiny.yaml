# @package _global_
# The demo: the whole method, on a laptop, in minutes.
defaults:
  - override /model: tiny
  - override /data: demo

name: rpgcm_tiny
masking:
  rate: 0.3 # a short run learns faster from more targets
  word: 0.05 # and from easier ones
loans:
  source: textbook
  per_row: 0.125
loss:
  sampled_classes: 1024
batch:
  length: 256
  rows: 8
  micro_rows: null
  workers: 0
validation:
  baselines: true
optimizer:
  name: muon
  lr: 1.5e-3
  muon_lr: 4.0e-3
  betas: [0.9, 0.99]
  warmup: 0.01
  cooldown: 0.6
trainer:
  max_steps: 3400
  log_every: 200
  validate_every: 1700
