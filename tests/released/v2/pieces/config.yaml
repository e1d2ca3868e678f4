name: pieces
run_dir: pieces
dry_run: false
seed: 0
encoding: utf-8
logger:
  wandb_project: null
  wandb_entity: null
  group: pieces
  tags:
  - experiment:own_pieces
recipe: pretrain
model:
  hidden_size: 4
  num_hidden_layers: 2
  num_attention_heads: 2
  intermediate_size: 8
  pre_norm: true
  hidden_dropout_prob: 0.0
  attention_probs_dropout_prob: 0.0
  initializer_range: 0.5
  max_position_embeddings: 64
  position_encoding: rotary
  position_unit: character
  pool_pieces: true
  composed_size: 32
  glyph: false
  pinyin: true
  pinyin_size: 2
  fusion: dynamic
  fusion_layers: null
  fusion_rank: 2
  backbone: null
  new_head: false
  variants: true
  piece_start: characters
  position_start: extend
  resnet: null
  freeze_resnet: true
tokenizer:
  method: bpe
  size: 5000
  weighting: types
  predicted: null
glyphs:
  outlines: inputs/outlines
  kaiti: inputs/blank.ttf
  latin: inputs/blank.ttf
data:
  assets:
    own:
      npm: own
      version: '1'
      sha256: '0'
      folder: texts
  sources:
    analects:
      category: classics
      asset: own
  path: null
  segmenter: jieba
  heldout: 0.25
  workers: 1
  contents: 78869a4c13045deb
masking:
  rate: 0.3
  word: 0.05
  character: 0.4
  piece: 0.0
  collapse: true
  cross_rate: 0.02
  row_dropout: 0.1
loans:
  source: inputs/loans.tsv
  per_row: 1.0
  negatives: 2
  temperature: 0.1
  contents: 2918183a462ace86
loss:
  mlm: 1.0
  loan: 0.02
  cross: 0.1
  sampled_classes: 1024
batch:
  length: 32
  rows: 2
  micro_rows: null
  short_steps: 0
  short_length: 256
  workers: 0
validation:
  rows: 512
  baselines: false
optimizer:
  lr: 0.03
  weight_decay: 0.01
  betas:
  - 0.9
  - 0.99
  warmup: 0.0
  clip: 1.0
  name: muon
  muon_lr: 0.2
  cooldown: 0.6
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
  keep_checkpoints: 3
  keep_best: true
  export: last
  activation_checkpointing: false
  deterministic: false
  max_steps: 2
  validate_every: 2000
  check_memory: true
showcase:
  masks: []
  picture: null
