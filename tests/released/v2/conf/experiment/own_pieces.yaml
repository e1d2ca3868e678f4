# @package _global_
batch:
  length: 32
  rows: 2
defaults:
- rpgcm_tiny
- _self_
- override /logger: csv
- override /data: own
glyphs:
  kaiti: inputs/blank.ttf
  latin: inputs/blank.ttf
  outlines: inputs/outlines
loans:
  negatives: 2
  per_row: 1
  source: inputs/loans.tsv
model:
  fusion_rank: 2
  glyph: false
  hidden_size: 4
  initializer_range: 0.5
  intermediate_size: 8
  max_position_embeddings: 64
  num_attention_heads: 2
  num_hidden_layers: 2
  pinyin_size: 2
  pool_pieces: true
  resnet: null
name: pieces
optimizer:
  lr: 0.03
  muon_lr: 0.2
  name: muon
  warmup: 0
run_dir: pieces
showcase:
  masks: []
  picture: null
trainer:
  accelerator: cpu
  log_every: 1
  max_steps: 2
  precision: 32-true
validation:
  baselines: false
