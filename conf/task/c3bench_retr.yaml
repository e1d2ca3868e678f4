# C³Bench: the title of a sentence's book, chosen among the titles in the file.
# The reader follows the paper's appendix, and was not tested on the real files.
defaults: [classification, _self_]

name: c3bench_retr
columns:
  text: classical_Chinese
  label: source
train: []
test: ['*c3*bench*', test]
folder: c3bench
instruction: 请判断这句古文出自哪一部书。
paper: {bert_base: 10.61, rpgcm_base: 11.34, rpgcm_large: 11.61}
paper_llms: {chatglm2: 9.03, baichuan2: 18.36, llama2: 3.20, qwen: 13.92, moss: 15.84, deepseek_r1: 21.44}
