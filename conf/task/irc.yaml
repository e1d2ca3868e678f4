# WYWEB: the meaning of an idiom, given its origin.
defaults: [choice, _self_]

name: irc
folder: irc
source:
  git: https://github.com/baudzhou/WYWEB.git
  commit: 34bb6fd7a226a79fcceeeb0505e19f93bdc3723e
  folder: data/tasks/irc
paper: {bert_base: 86.87, rpgcm_base: 89.23, rpgcm_large: 90.14}
