# @package _global_
# The size at which the ablations are run on a CPU: a minute or two of one core.
defaults:
  - override /model: tiny
  - override /data: demo

name: rpgcm_micro
model:
  hidden_size: 64
  num_hidden_layers: 2
  num_attention_heads: 4
  intermediate_size: 192
  initializer_range: 0.1
  composed_size: 16
  pinyin_size: 16
  fusion_rank: 16
tokenizer:
  predicted: 4000 # the head is most of this model's work
masking:
  rate: 0.3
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
  lr: 2.5e-3
  betas: [0.9, 0.99]
showcase:
  picture: null
trainer:
  max_steps: 1000
  log_every: 100
  validate_every: 100000
  checkpoint_every: 100000
  keep_checkpoints: 1
