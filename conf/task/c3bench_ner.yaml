# C³Bench: named entities, which it lists without places or kinds.
# The reader follows the paper's appendix, and was not tested on the real files.
defaults: [entities, _self_]

name: c3bench_ner
reader: mentions
labels: [entity]
columns:
  text: classical_Chinese
  label: entity
train: []
test: ['*c3*bench*', test]
folder: c3bench
instruction: 请标出古文中的人名、地名、书名等专名，类型一律是 entity。
paper: {bert_base: 26.11, rpgcm_base: 29.77, rpgcm_large: 30.62}
paper_llms: {chatglm2: 28.56, baichuan2: 63.25, llama2: 12.62, qwen: 28.33, moss: 28.90, deepseek_r1: 30.37}
