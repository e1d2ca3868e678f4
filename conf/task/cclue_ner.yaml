# CCLUE: book titles and other names.
defaults: [entities, _self_]

name: cclue_ner
reader: conll
labels: [NOUN_BOOKNAME, NOUN_OTHER]
test: test
folder: ner
source:
  git: https://github.com/Ethan-yt/CCLUE.git
  commit: ed481c453c1c36397f86905a2bda625ecc5607e1
  folder: data/ner
