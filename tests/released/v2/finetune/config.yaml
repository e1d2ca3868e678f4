name: finetune
run_dir: finetune
dry_run: false
seed: 0
encoding: utf-8
logger:
  wandb_project: null
  wandb_entity: null
  group: finetune
  tags:
  - experiment:own_finetune
epochs: 3.0
batch:
  length: 64
  size: 2
  tokens: null
  workers: 0
optimizer:
  lr: 0.03
  weight_decay: 0.01
  betas:
  - 0.9
  - 0.999
  warmup: 0.0
  clip: 1.0
trainer:
  strategy: single
  offload: false
  devices: 1
  nodes: 1
  accelerator: cpu
  precision: 32-true
  log_every: 1
  checkpoint_every: 500
  checkpoint_minutes: 30.0
  keep_checkpoints: 1
  keep_best: true
  export: last
  activation_checkpointing: false
  deterministic: false
  max_steps: 2
  validate_every: null
recipe: finetune
task:
  name: classification
  reader: labelled_texts
  head: classes
  metric: accuracy
  labels: []
  columns:
    text:
    - text
    pair: []
    options: []
    label:
    - label
  ignore: []
  header: []
  train:
  - train
  test:
  - dev
  - validation
  - valid
  - val
  - test
  folder: null
  source: null
  instruction: 请给文本分类。
  into_classical: false
  paper: null
  paper_llms: null
  paper_note: null
model:
  name: pretrain/model
  freeze_resnet: true
  contents:
  - 7b3c017543f4f812
  - true
data:
  path: inputs/labelled.jsonl
  test: null
  heldout: 0.05
  max_train: null
  max_test: null
  cut: 0.75
  keep_copies: false
  contents: f14df48cf2862850
