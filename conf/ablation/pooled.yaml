# @package _global_
# One position for each character.
model:
  pool_pieces: true
