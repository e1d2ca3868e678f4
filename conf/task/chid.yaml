# CCMRC: the idiom that fills a blank. It is thu-coai/chid on the Hugging Face hub.
# The reader was tested on FewCLUE's cut of it, and not on the real files.
defaults: [choice, _self_]

name: chid
reader: idiom_blanks
train: [train, train_data]
test: [dev, dev_data, validation, test, test_data]
folder: chid
instruction: 文中的【？】处缺一个成语，请选出最恰当的。□□□□是别处的空缺，不必理会。
paper: {bert_base: 80.28, rpgcm_base: 82.46, rpgcm_large: 84.85}
paper_llms: {chatglm2: 81.50, baichuan2: 82.18, llama2: 80.28, qwen: 81.87, moss: 81.11, deepseek_r1: 87.43}
