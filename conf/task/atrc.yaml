# CCMRC: exam questions on ancient texts, in the layout of CCLUE's.
# The reader follows the paper's appendix, and was not tested on the real files.
defaults: [choice, _self_]

name: atrc
folder: atrc
paper: {bert_base: 37.33, rpgcm_base: 41.15, rpgcm_large: 43.14}
paper_llms: {chatglm2: 39.48, baichuan2: 39.41, llama2: 34.62, qwen: 39.99, moss: 39.17, deepseek_r1: 39.20}
