# WYWEB: the division of the library that a passage comes from.
# The reader follows WYWEB's code, and has not met the real files.
defaults: [classification, _self_]

name: gjc
labels: [儒藏, 诗藏, 佛藏, 易藏, 医藏, 艺藏, 子藏, 集藏, 道藏, 史藏]
header: [label, text]
folder: gjc
source:
  git: https://github.com/baudzhou/WYWEB.git
  commit: 34bb6fd7a226a79fcceeeb0505e19f93bdc3723e
  folder: data/tasks/gjc
paper: {bert_base: 84.87, rpgcm_base: 87.34, rpgcm_large: 89.61}
