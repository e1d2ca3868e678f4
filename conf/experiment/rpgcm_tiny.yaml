# @package _global_
# The demo: the whole method, on a laptop, in minutes.
defaults:
  - override /model: tiny
  - override /data: demo

name: rpgcm_tiny
loans:
  source: textbook
  per_row: 0.25
batch:
  length: 256
  rows: 8
  micro_rows: null
  workers: 0
validation:
  baselines: true
optimizer:
  lr: 1.5e-3
trainer:
  max_steps: 1500
  log_every: 100
  validate_every: 500
