# C³Bench: the title of a sentence's book, chosen among the titles in the file.
# The reader follows the paper's appendix, and has not met the real files.
defaults: [classification, _self_]

name: c3bench_retr
columns:
  text: classical_Chinese
  label: source
train: []
test: ['*c3*bench*', test]
folder: c3bench
paper: {bert_base: 10.61, rpgcm_base: 11.34, rpgcm_large: 11.61}
