# @package _global_
# The paper's row "WordPiece".
tokenizer:
  method: wordpiece
