# C³Bench: translation into modern Chinese. The paper names its metrics, and prints no figures.
# The reader was not tested on the real file.
defaults: [translation, _self_]

name: c3bench_trans
columns:
  text: classical_Chinese
  label: modern_Chinese
train: []
test: ['*c3*bench*', test]
folder: c3bench
