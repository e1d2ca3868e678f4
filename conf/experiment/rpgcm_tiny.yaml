# @package _global_
# The demo: the whole method, on a laptop, in minutes.
defaults:
  - override /model: tiny
  - override /data: demo

name: rpgcm_tiny
masking:
  rate: 0.3 # a short run learns faster from more targets
loans:
  source: textbook
  per_row: 0.125
batch:
  length: 256
  rows: 8
  micro_rows: null
  workers: 0
validation:
  baselines: true
optimizer:
  lr: 1.5e-3
  betas: [0.9, 0.999]
trainer:
  max_steps: 1500
  log_every: 100
  validate_every: 500
