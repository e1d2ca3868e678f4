# @package _global_
# All the paper's parts: the row that the others change one thing in.
model:
  pool_pieces: false
masking:
  piece: 0.2
loss:
  loan: 0.1
