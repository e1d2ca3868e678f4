# @package _global_
# Fine-tune an encoder on one task, and score it: experiment=finetune task=fspc model.name=<folder or hub id>
defaults:
  - override /recipe: finetune

name: finetune
