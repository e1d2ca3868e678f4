# @package _global_
# The paper's row "Unigram".
tokenizer:
  method: unigram
