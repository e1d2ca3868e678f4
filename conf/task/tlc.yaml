# WYWEB: a passage's period, of three. The paper does not say which of the two labels it scores.
defaults: [classification, _self_]

name: tlc
labels: [远古, 中古, 近古]
columns:
  label: period
header: [period, dynasty, text]
folder: tlc
source:
  git: https://github.com/baudzhou/WYWEB.git
  commit: 34bb6fd7a226a79fcceeeb0505e19f93bdc3723e
  folder: data/tasks/tlc
paper: {bert_base: 85.17, rpgcm_base: 88.79, rpgcm_large: 90.44}
