# @package _global_
batch:
  length: 32
  size: 2
data:
  path: inputs/questions.jsonl
  test: records/questions.jsonl
defaults:
- evergreen
- _self_
- override /logger: csv
model:
  channels: 2
  heads: 1
  kernel: 2
  layers: 1
  name: pretrain/model
name: evergreen
optimizer:
  lr: 0.03
  warmup: 0
run_dir: evergreen
trainer:
  accelerator: cpu
  log_every: 1
  max_steps: 2
  precision: 32-true
