name: evergreen
run_dir: evergreen
dry_run: false
seed: 42
encoding: utf-8
logger:
  wandb_project: null
  wandb_entity: null
  group: evergreen
  tags:
  - experiment:own_evergreen
epochs: 6.0
batch:
  length: 32
  size: 2
  tokens: 8192
  workers: 0
optimizer:
  lr: 0.03
  weight_decay: 0.01
  betas:
  - 0.9
  - 0.999
  warmup: 0.0
  clip: 1.0
  encoder_lr: 1.0e-05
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
recipe: evergreen
model:
  name: pretrain/model
  freeze_resnet: true
  selector: null
  channels: 2
  kernel: 2
  layers: 1
  heads: 1
  contents:
    encoder: 7b3c017543f4f812
    selector: 7b3c017543f4f812
    length: 32
    channels: 2
    kernel: 2
    layers: 1
    heads: 1
    passage: original
    freeze_resnet: true
data:
  path: inputs/questions.jsonl
  test: records/questions.jsonl
  heldout: 0.05
  max_train: null
  max_test: null
  passage: original
  train_source:
    git: https://github.com/fip-lab/ACRE.git
    commit: adc8edb8f1b5682f5fc2d467080534bab8dd2121
    folder: 3_DATASET/ACRC/original_data
    files:
    - ancient.json
    - dataset_1.json
    - dataset_3.json
    - dataset_4.json
    - dataset_5.json
    - dataset_9.json
  test_source:
    git: https://github.com/fip-lab/VIRTUAL.git
    commit: 7368c92f1859b022747238f5f23fb25a14659684
    folder: data
    files:
    - evidence_extraction_1_3.csv
  contents: 25060ece8ac5cb36
