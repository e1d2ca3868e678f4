# @package _global_
# The fine-tuned baseline of the CRISIS paper: trained on ACRE, and scored on CRISIS.
defaults:
  - override /recipe: evergreen

name: evergreen
seed: 42
