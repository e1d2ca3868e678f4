# The three models of `rpgcm-annotate --models <run_dir>`, from public data.
defaults:
  - classical_punctuation@suite.punctuator
  - evahan@suite.words
  - chisiec@suite.entities
  - _self_

name: annotators
suite:
  punctuator: {name: punctuator}
  words: {name: words}
  entities: {name: entities}
