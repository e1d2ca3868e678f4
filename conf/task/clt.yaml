# CCMRC: high-school exam questions on classical passages.
# The reader follows the paper's appendix, and was not tested on the real files.
defaults: [choice, _self_]

name: clt
folder: clt
paper: {bert_base: 44.03, rpgcm_base: 48.81, rpgcm_large: 50.42}
paper_llms: {chatglm2: 46.87, baichuan2: 46.99, llama2: 40.51, qwen: 46.48, moss: 40.65, deepseek_r1: 47.89}
