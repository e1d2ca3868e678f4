# @package _global_
# The whole method on a laptop, with a 135M model and ten model-written questions.
defaults:
  - override /recipe: hrtune

name: hrtune_tiny
model:
  name: HuggingFaceTB/SmolLM2-135M-Instruct
data:
  path: tiny
  sets: [interpretation, deduction]
  heldout: 0.2
batch:
  size: 4
optimizer:
  lr: 1.0e-4
  warmup: 0.1
trainer:
  max_steps: 20
  log_every: 5
  validate_every: 10
