# @package _global_
# The paper's row "Unigram".
defaults: [full, _self_]

tokenizer:
  method: unigram
