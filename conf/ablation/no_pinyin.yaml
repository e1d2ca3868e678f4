# @package _global_
# The paper's row "-Phonetic".
defaults: [full, _self_]

model:
  pinyin: false
