# @package _global_
# The keys of a fine-tuning run.
defaults:
  - _self_
  - /task: null

recipe: finetune
task: null # set by task=<name>

model:
  name: ??? # an RPGCM export or any other encoder: a folder or a hub id
  freeze_resnet: true # RPGCM's glyph encoder

data:
  path: null # the task's folder, or one file; null fetches the task's source
  test: null # the file to score, in place of the task's own
  cut: null # with no training file, train on this share of the scored file; for a single file, null is 0.8
  heldout: 0.05 # share of the training data that is validated on, and not trained on
  max_train: null # use a fixed sample of at most this many examples
  max_test: null
  keep_copies: false # true trains on copies of scored and held-out texts too, as a published split may

epochs: 3

batch:
  length: null # tokens in a row; longer texts are read in windows; null is 512, or the model's limit if less
  size: 32 # examples in an optimizer step, over all devices; for spans and marks, windows
  tokens: null # the most in one device's forward pass; null is 16,384 on a GPU and 4,096 on a CPU
  workers: 0 # loader processes for each device

optimizer: # AdamW
  lr: 3.0e-5
  weight_decay: 0.01
  betas: [0.9, 0.999]
  warmup: 0.1 # share of the steps; the rate then falls linearly to zero
  clip: 1.0 # largest gradient norm; 0 for no limit

trainer:
  max_steps: null # in place of epochs
  validate_every: null # steps; null is each epoch
  log_every: 50
  keep_checkpoints: 1
