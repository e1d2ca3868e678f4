# @package _global_
# The paper's row "WordPiece".
defaults: [full, _self_]

tokenizer:
  method: wordpiece
