# WYWEB: punctuation.
# The reader follows WYWEB's code, and was not tested on the real files.
defaults: [punctuation, _self_]

name: punc
reader: marked_characters
labels: [。, ？, ！, ，, 、, ；, ：, '|']
header: [text, label]
folder: punc
source:
  git: https://github.com/baudzhou/WYWEB.git
  commit: 34bb6fd7a226a79fcceeeb0505e19f93bdc3723e
  folder: data/tasks/punc
paper: {bert_base: 82.17, rpgcm_base: 85.87, rpgcm_large: 87.67}
paper_llms: {chatglm2: 81.32, baichuan2: 85.14, llama2: 83.68, qwen: 84.67, moss: 81.42, deepseek_r1: 86.91}
