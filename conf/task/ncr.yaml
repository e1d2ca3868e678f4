# CCMRC: exam questions on classical and modern passages.
# The reader was tested on ACRE's extract of it, and not on the real files.
defaults: [choice, _self_]

name: ncr
train: [train, train_2]
test: [dev, dev_2, validation, test, test_2]
folder: ncr
paper: {bert_base: 41.17, rpgcm_base: 44.17, rpgcm_large: 46.98}
paper_llms: {chatglm2: 44.48, baichuan2: 45.52, llama2: 42.97, qwen: 43.67, moss: 45.80, deepseek_r1: 46.90}
