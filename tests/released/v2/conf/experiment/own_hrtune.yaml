# @package _global_
batch:
  size: 2
data:
  path: inputs/instructions.jsonl
defaults:
- hrtune_tiny
- _self_
- override /logger: csv
lora:
  rank: 2
model:
  name: inputs/chat
name: hrtune
optimizer:
  lr: 0.03
  warmup: 0
run_dir: hrtune
trainer:
  accelerator: cpu
  log_every: 1
  max_steps: 2
  precision: 32-true
