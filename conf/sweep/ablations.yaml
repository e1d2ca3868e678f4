# The rows of the paper's ablation tables.
# rpgcm-sweep ablations experiment=rpgcm_base [key=value ...]
name: ablations
project: rpgcm
program: train.py
method: grid
metric: {name: val/han_loss, goal: minimize}
parameters:
  ablation:
    values:
      - full
      - character_masking
      - no_loan
      - no_cross
      - no_glyph
      - no_pinyin
      - pieces_only
      - sum
      - concat
      - wordpiece
      - unigram
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - experiment=rpgcm_tiny
  - ${args_no_hyphens}
