# AdamW's peak rate, from below base's to above tiny's. With Muon, the layers' matrices keep optimizer.muon_lr.
# rpgcm-sweep lr experiment=rpgcm_base [key=value ...]
name: lr
project: rpgcm
program: train.py
method: grid
metric: {name: val/han_loss, goal: minimize}
parameters:
  optimizer.lr:
    values: [3.0e-5, 1.0e-4, 3.0e-4, 1.0e-3, 3.0e-3]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - experiment=rpgcm_tiny
  - ${args_no_hyphens}
