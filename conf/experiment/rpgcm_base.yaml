# @package _global_
# BERT-base, trained on from its backbone for about 2.6B characters.
name: rpgcm_base
batch:
  length: 2048
  rows: 64
  micro_rows: 16 # fewer leave a GPU waiting for Python
