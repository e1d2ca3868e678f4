# WYWEB: the sentiment of a poem, and of each of its lines.
defaults: [classification, _self_]

name: fspc
reader: poems
labels: [negative, implicit negative, neutral, implicit positive, positive]
folder: fspc
source:
  git: https://github.com/baudzhou/WYWEB.git
  commit: 34bb6fd7a226a79fcceeeb0505e19f93bdc3723e
  folder: data/tasks/fspc
paper: {bert_base: 61.37, rpgcm_base: 62.37, rpgcm_large: 64.41}
