# WYWEB: the division of the library that a passage comes from.
# The reader follows WYWEB's code, and was not tested on the real files.
defaults: [classification, _self_]

name: gjc
labels: [儒藏, 诗藏, 佛藏, 易藏, 医藏, 艺藏, 子藏, 集藏, 道藏, 史藏]
header: [label, text]
folder: gjc
source:
  git: https://github.com/baudzhou/WYWEB.git
  commit: 34bb6fd7a226a79fcceeeb0505e19f93bdc3723e
  folder: data/tasks/gjc
instruction: "请判断这段古文出自哪一类典籍：儒藏是儒家经籍，诗藏是诗词，佛藏是佛典，易藏是易学与术数，医藏是医书，\
  艺藏是技艺与赏玩，子藏是诸子，集藏是文集与小说，道藏是道教典籍，史藏是史志。"
paper: {bert_base: 84.87, rpgcm_base: 87.34, rpgcm_large: 89.61}
paper_llms: {chatglm2: 83.66, baichuan2: 85.16, llama2: 81.10, qwen: 83.31, moss: 82.43, deepseek_r1: 87.17}
