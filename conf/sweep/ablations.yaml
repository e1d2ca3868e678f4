# The rows of the paper's ablation tables, cheaper variants, our defaults and a plain BERT.
# rpgcm-sweep ablations experiment=rpgcm_base [key=value ...]
# python -m benchmarks.ablations runs the same grid without W&B, fine-tunes each model and prints the table.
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
      - compact
      - pooled
      - default
      - character_bert
  seed:
    values: [0, 1, 2]
command:
  - ${env}
  - ${interpreter}
  - ${program}
  - experiment=rpgcm_micro
  - ${args_no_hyphens}
