# Takes the keys of experiment=finetune, and a suite in place of a task.
defaults:
  - train
  - _self_
  - override experiment: finetune

recipe: evaluate
name: evaluate
seeds: null # such as [0,1,2], for a fine-tuning with each; null is `seed` alone
against: null # the run_dir of an earlier evaluation or fine-tuning, for a paired test
