# @package _global_
# The keys of an HR-tuning run. The defaults are the paper's.
recipe: hrtune

model:
  name: Qwen/Qwen2-7B-Instruct # a folder or a hub id: Qwen2, Qwen3, Llama or Mistral, with a chat template

lora:
  rank: null # such as 16, to train adapters on every linear layer and nothing else; null trains all weights
  alpha: 32

data:
  path: null # a file or folder of HRBench questions, Alpaca records or chat messages; or tiny
  sets: [deduction] # made from the questions' chains: interpretation, deduction or both
  cite: true # a deduction names the source of each premise
  test_year: 2024 # questions from this year on are kept for scoring; null trains on all
  heldout: 0.02 # share of the examples that is validated on, unless the folder has a dev or validation file
  keep_copies: false # true trains on copies of held-out and test examples too
  ignore: [] # fields to leave out, though they could change what a record means
  too_long: drop # drop | error, for an example longer than batch.length; none is ever cut

batch:
  length: 2048 # tokens in an example
  size: 16 # examples in an optimizer step, over all devices
  tokens: null # the most in one device's forward pass; null is 4,096 on a GPU and 1,024 on a CPU
  workers: 0 # loader processes for each device

optimizer: # AdamW
  lr: 2.0e-6
  weight_decay: 0.1
  betas: [0.9, 0.95]
  warmup: 0.0 # share of the steps
  schedule: cosine # cosine | linear, to zero
  clip: 1.0

trainer:
  max_steps: 600
  validate_every: 100
  checkpoint_every: 200
  keep_checkpoints: 1
