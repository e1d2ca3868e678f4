# @package _global_
# One position for each character.
defaults: [full, _self_]

model:
  pool_pieces: true
  position_unit: character
masking:
  collapse: true
