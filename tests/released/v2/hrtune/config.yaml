name: hrtune
run_dir: hrtune
dry_run: false
seed: 0
encoding: utf-8
logger:
  wandb_project: null
  wandb_entity: null
  group: hrtune
  tags:
  - experiment:own_hrtune
recipe: hrtune
model:
  name: inputs/chat
  contents: 57ee7cbf706aad86
lora:
  rank: 2
  alpha: 32.0
data:
  path: inputs/instructions.jsonl
  sets:
  - interpretation
  - deduction
  cite: true
  test_year: 2024
  heldout: 0.2
  keep_copies: false
  ignore: []
  too_long: drop
  contents: ec3f31fca885fae9
batch:
  length: 2048
  size: 2
  tokens: null
  workers: 0
optimizer:
  lr: 0.03
  weight_decay: 0.1
  betas:
  - 0.9
  - 0.95
  warmup: 0.0
  clip: 1.0
  schedule: cosine
trainer:
  strategy: single
  offload: false
  devices: 1
  nodes: 1
  accelerator: cpu
  precision: 32-true
  log_every: 1
  checkpoint_every: 200
  checkpoint_minutes: 30.0
  keep_checkpoints: 1
  keep_best: true
  export: last
  activation_checkpointing: false
  deterministic: false
  max_steps: 2
  validate_every: 10
