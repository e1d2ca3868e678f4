# Takes the keys of experiment=finetune, and a suite in place of a task. A task such as hrbench scores an
# LLM, and uses only llm, data.path, data.max_test and against.
defaults:
  - train
  - llm: default
  - _self_
  - override experiment: finetune

recipe: evaluate
name: evaluate
model:
  name: null
seeds: null # such as [0,1,2], for a fine-tuning with each; null is `seed` alone
against: null # the run_dir of an earlier evaluation or fine-tuning, for a paired test
