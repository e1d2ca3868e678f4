# The multiple-choice questions in ACRE's raw material, of every kind. They overlap CRISIS.
defaults: [exam, _self_]

name: acre
files: [[ancient.json, 'dataset_[13459].json']]
by: [answer]
source:
  git: https://github.com/fip-lab/ACRE.git
  commit: adc8edb8f1b5682f5fc2d467080534bab8dd2121
  folder: 3_DATASET/ACRC/original_data
