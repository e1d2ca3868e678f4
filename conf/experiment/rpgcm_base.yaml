# @package _global_
# BERT-base, trained on from its backbone for about 2.6B characters.
name: rpgcm_base
batch:
  length: 2048
  rows: 64
  micro_rows: 16 # about 19 GiB; fewer leave a GPU waiting for Python
