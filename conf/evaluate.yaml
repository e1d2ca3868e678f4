# Takes the keys of experiment=finetune, and a suite in place of a task. model.name is an encoder, which is
# fine-tuned. llm.model is a chat model, which is prompted, and so uses only llm, data and the keys below.
defaults:
  - command
  - trainer: single
  - logger: wandb
  - recipe: finetune
  - llm: default
  - _self_
  - solver: null
  - experiment: null # a file of the user's own, which may set any of these keys

recipe: evaluate
name: evaluate
model:
  name: null
solver: null # how an LLM answers multiple-choice questions: solver=direct or solver=virtual
shots: null # an LLM's examples of each class, on an encoder's task; null is the RPGCM paper's 2
seeds: null # such as [0,1,2], for a fine-tuning with each; null is `seed` alone
against: null # the run_dir of an earlier run, or a list: each gets a row in the table, with a paired test
