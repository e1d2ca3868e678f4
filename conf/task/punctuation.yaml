# Punctuation, learned from your own punctuated texts.
# Quotation marks and brackets are removed, and of several marks in a row the first counts.
defaults: [classification, _self_]

name: punctuation
reader: punctuated_texts
head: marks
metric: f1
labels: [。, ？, ！, ，, 、, ；, ：]
instruction: 下面是没有标点的古文，请断句。
