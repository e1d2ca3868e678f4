# The two auxiliary losses, against a masked-language loss of weight 1. Compare val/loan_accuracy too.
# rpgcm-sweep loss_weights experiment=rpgcm_base [key=value ...]
name: loss_weights
project: rpgcm
program: train.py
method: grid
metric: {name: val/han_loss, goal: minimize}
parameters:
  loss.loan:
    values: [0.02, 0.1, 0.5]
  loss.cross:
    values: [0.02, 0.1, 0.5]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - experiment=rpgcm_tiny
  - ${args_no_hyphens}
