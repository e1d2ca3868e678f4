# @package _global_
# The size at which the ablations are run on a CPU: a minute or two of one core.
defaults:
  - override /model: tiny
  - override /data: demo

name: rpgcm_micro
model:
  hidden_size: 96
  num_hidden_layers: 2
  num_attention_heads: 3
  intermediate_size: 192
  initializer_range: 0.08
  composed_size: 16
  pinyin_size: 16
  fusion_rank: 16
masking:
  rate: 0.3
loss:
  sampled_classes: 512
batch:
  length: 64
  rows: 16
  micro_rows: null
  workers: 0
loans:
  per_row: 0.25
validation:
  rows: 2500
optimizer:
  name: muon
  lr: 2.5e-3
  muon_lr: 8.0e-3
  betas: [0.9, 0.99]
  warmup: 0.02
  cooldown: 0.6
showcase:
  picture: null
trainer:
  max_steps: 1000
  log_every: 100
  validate_every: 100000
  checkpoint_every: 100000
  keep_checkpoints: 1
