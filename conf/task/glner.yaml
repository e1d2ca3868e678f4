# WYWEB: book titles and other names.
defaults: [entities, _self_]

name: glner
labels: [noun_bookname, noun_other]
folder: glner
source:
  git: https://github.com/baudzhou/WYWEB.git
  commit: 34bb6fd7a226a79fcceeeb0505e19f93bdc3723e
  folder: data/tasks/glner
paper: {bert_base: 82.87, rpgcm_base: 86.48, rpgcm_large: 89.42}
