# EvaHan 2022: words and their parts of speech in 左傳, in traditional characters.
defaults: [entities, _self_]

name: evahan
reader: tagged_words
labels: [a, c, d, f, j, m, n, nr, ns, p, q, r, s, t, u, v, w, y,
         b, mr, nn, nsr, rn, rr, rs, sv, vn, vs, vy, wv, yv] # these are rare, and some are in a test file only
train: zuozhuan_train_utf8
test: EvaHan_testa_gold
folder: data_and_doc
source:
  git: https://github.com/CIRCSE/LT4HALA.git
  commit: 74d5d02d45c760bf4acdba24b674fe861a2c4672
  folder: 2022/data_and_doc
