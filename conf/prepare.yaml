# Takes the overrides of the training run that it prepares for.
defaults:
  - train
  - _self_
  - override experiment: rpgcm_tiny

job: ??? # assets | corpus | tokenizer
