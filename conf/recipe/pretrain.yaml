# @package _global_
# The keys of a pretraining run.
defaults:
  - /model: base
  - /tokenizer: radical
  - /data: public
  - _self_

recipe: pretrain

glyphs: # null fetches the default
  outlines: null # a folder of hanzi-writer JSON files
  kaiti: null # a font file, for characters without outlines
  latin: null # a font file

masking:
  rate: 0.15 # share of characters, at all three levels together
  word: 0.4 # the levels' relative shares of that rate
  character: 0.4
  piece: 0 # the paper's third level, at 0.2; needs model.pool_pieces=true or false
  collapse: true # a masked character is one position; false masks and predicts each of its pieces
  cross_rate: 0.02 # share of characters for each direction of cross-prediction
  row_dropout: 0.1 # share of rare characters shown without their own row, as one that the corpus lacks would be

loans:
  source: tongjiazi_train # that set less its evaluation's sentences, or a copy's folder | tongjiazi | textbook | a file
  per_row: 0.5 # loan sentences that go with each row of text
  negatives: 15
  temperature: 0.1

loss: # weights; 0 turns a task off
  mlm: 1.0
  loan: 0.02
  cross: 0.1
  sampled_classes: null # with whole characters as tokens, a step scores only this many of them; null scores all

batch:
  length: 512 # characters in a row, with [CLS] and [SEP]; a row may hold many documents
  rows: 256 # in an optimizer step, over all devices
  micro_rows: 8 # at most this many in one device's forward pass; null for no limit
  short_steps: 0 # in this many first steps, documents are cut into parts, whose attention costs less
  short_length: 256 # of such a part
  workers: 2 # loader processes for each device

validation:
  rows: 512 # at most this many held-out rows
  baselines: false # score unigram and bigram models too; reads the whole training split

optimizer:
  name: adamw # adamw | muon, for the layers' matrices, with AdamW for the other weights
  lr: 1.0e-4 # AdamW's
  muon_lr: 1.0e-3
  weight_decay: 0.01
  betas: [0.9, 0.98]
  warmup: 0.05 # share of the steps
  cooldown: 1.0 # the rate falls linearly to zero over at most this share of the steps, and is flat before
  clip: 1.0 # largest gradient norm; 0 for no limit

showcase: # shown when training ends
  masks:
    - 子曰：“学而时习之，不亦[MASK]乎？”
    - 白日依山盡，黃河入海[MASK]。
    - 不知何處[MASK]，[MASK]月照江樓。
  picture: 清風明月本無價，明日復相思。

trainer:
  max_steps: 20000
  validate_every: 1000
  check_memory: true # refuse a run that is not expected to fit
