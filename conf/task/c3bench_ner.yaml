# C³Bench: named entities, which it lists without places or kinds.
# The reader follows the paper's appendix, and has not met the real files.
defaults: [entities, _self_]

name: c3bench_ner
reader: mentions
labels: [entity]
columns:
  text: classical_Chinese
  label: entity
train: []
test: ['*c3*bench*', test]
folder: c3bench
paper: {bert_base: 26.11, rpgcm_base: 29.77, rpgcm_large: 30.62}
