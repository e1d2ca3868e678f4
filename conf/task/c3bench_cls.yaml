# C³Bench: a sentence's domain. The benchmark is one file with no training part, so data.cut divides it.
# The reader follows the paper's appendix, and was not tested on the real files.
defaults: [classification, _self_]

name: c3bench_cls
labels: [诗, 史, 儒, 道, 佛, 农, 法, 艺, 医, 兵]
columns:
  text: classical_Chinese
  label: category
train: []
test: ['*c3*bench*', test]
folder: c3bench
instruction: "请判断这句古文出自哪一类典籍：诗是诗词，史是史书，儒、道、佛、法、兵是各家的著作，农是农书，\
  艺是书画琴棋等技艺之书，医是医书。"
paper: {bert_base: 43.18, rpgcm_base: 48.91, rpgcm_large: 50.31}
paper_llms: {chatglm2: 50.28, baichuan2: 37.00, llama2: 18.78, qwen: 49.65, moss: 15.07, deepseek_r1: 56.18}
