# @package _global_
# The paper as literally as it can be read. docs/paper.md lists what it leaves open.
name: rpgcm_paper
model:
  piece_start: random
  position_start: interpolate
  position_unit: piece
  pool_pieces: false
  hidden_dropout_prob: 0.15
  attention_probs_dropout_prob: 0.15
masking:
  piece: 0.2
  collapse: false
loans:
  source: tongjiazi
loss:
  loan: 0.1
batch:
  length: 1536 # about 2,048 pieces
  rows: 64
  micro_rows: 16
optimizer:
  lr: 1.0e-5
  weight_decay: 0.5e-5
  betas: [0.9, 0.999]
  warmup: 0.2
trainer:
  precision: 16-mixed
