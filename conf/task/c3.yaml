# C3: questions on modern Chinese texts and dialogues. It is not C³Bench.
defaults: [choice, _self_]

name: c3
train: c3-?-train
test: c3-?-dev
folder: data
source:
  git: https://github.com/nlpdata/c3.git
  commit: 1f41682ebb684d63afe7c583c8f38e137fc8a826
  folder: data
