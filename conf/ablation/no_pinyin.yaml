# @package _global_
# The paper's row "-Phonetic".
model:
  pinyin: false
