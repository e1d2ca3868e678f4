# C³Bench: a sentence's domain. The benchmark is one file with no training part, so data.cut divides it.
# The reader follows the paper's appendix, and has not met the real files.
defaults: [classification, _self_]

name: c3bench_cls
labels: [诗, 史, 儒, 道, 佛, 农, 法, 艺, 医, 兵]
columns:
  text: classical_Chinese
  label: [category, class, label]
train: []
test: ['*c3*bench*', test]
folder: c3bench
paper: {bert_base: 43.18, rpgcm_base: 48.91, rpgcm_large: 50.31}
