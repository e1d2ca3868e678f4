# @package _global_
batch:
  size: 2
data:
  cut: 0.75
  path: inputs/labelled.jsonl
defaults:
- finetune
- _self_
- override /logger: csv
- override /task: classification
model:
  name: pretrain/model
name: finetune
optimizer:
  lr: 0.03
  warmup: 0
run_dir: finetune
trainer:
  accelerator: cpu
  log_every: 1
  max_steps: 2
  precision: 32-true
