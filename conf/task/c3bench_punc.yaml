# C³Bench: punctuation.
# The reader follows the paper's appendix, and was not tested on the real files.
defaults: [punctuation, _self_]

name: c3bench_punc
columns:
  text: classical_Chinese
train: []
test: ['*c3*bench*', test]
folder: c3bench
paper: {bert_base: 27.18, rpgcm_base: 28.17, rpgcm_large: 29.01}
paper_llms: {chatglm2: 28.48, baichuan2: 53.96, llama2: 34.73, qwen: 69.61, moss: 58.39, deepseek_r1: 69.91}
