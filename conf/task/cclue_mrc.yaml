# CCLUE: exam questions on a passage.
defaults: [choice, _self_]

name: cclue_mrc
test: test
folder: mrc
source:
  git: https://github.com/Ethan-yt/CCLUE.git
  commit: ed481c453c1c36397f86905a2bda625ecc5607e1
  folder: data/mrc
