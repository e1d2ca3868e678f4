# @package _global_
# The keys of an EVERGREEN run. The defaults are the CRISIS paper's and its authors' code's.
recipe: evergreen

model:
  name: google-bert/bert-base-chinese # any encoder: a folder or a hub id
  selector: null # the encoder that finds each option's sentence, and is not trained; null is model.name
  freeze_resnet: true # RPGCM's glyph encoder
  channels: 500
  kernel: 10
  layers: 2
  heads: 5

data:
  path: null # a file of questions to train on, or a folder of them; null fetches train_source
  test: null # the questions to score; null fetches test_source
  passage: original # original | translation
  heldout: 0.05 # share of the training questions that is validated on, and not trained on
  max_train: null # use a fixed sample of at most this many questions
  max_test: null
  train_source: # ACRE
    git: https://github.com/fip-lab/ACRE.git
    commit: adc8edb8f1b5682f5fc2d467080534bab8dd2121
    folder: 3_DATASET/ACRC/original_data
    files: [ancient.json, dataset_1.json, dataset_3.json, dataset_4.json, dataset_5.json, dataset_9.json]
  test_source: # the 442 test questions of CRISIS
    git: https://github.com/fip-lab/VIRTUAL.git
    commit: 7368c92f1859b022747238f5f23fb25a14659684
    folder: data
    files: [evidence_extraction_1_3.csv]

epochs: 6

batch:
  length: 512 # tokens in each option's branch
  size: 32 # questions in an optimizer step, over all devices
  tokens: 8192 # the most in one device's forward pass: 4 questions at full length
  workers: 0

optimizer: # AdamW
  lr: 3.0e-5
  encoder_lr: 1.0e-5
  weight_decay: 0.01
  betas: [0.9, 0.999]
  warmup: 0.1
  clip: 1.0

trainer:
  max_steps: null # in place of epochs
  validate_every: null # steps; null is each epoch
  keep_checkpoints: 1
