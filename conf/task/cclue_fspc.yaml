# CCLUE: the sentiment of a line of verse, from 1 (negative) to 5.
defaults: [classification, _self_]

name: cclue_fspc
labels: [1, 2, 3, 4, 5]
test: test
folder: fspc
source:
  git: https://github.com/Ethan-yt/CCLUE.git
  commit: ed481c453c1c36397f86905a2bda625ecc5607e1
  folder: data/fspc
