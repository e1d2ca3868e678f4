# CHisIEC: people, places, offices and books in the dynastic histories, in simplified characters.
defaults: [entities, _self_]

name: chisiec
reader: conll
labels: [PER, LOC, OFI, BOOK]
test: test
folder: ner
source:
  git: https://github.com/tangxuemei1995/CHisIEC.git
  commit: 646a771064f3cfb3507b419949ba45faf3c63bdb
  folder: data/ner
instruction: 请标出古文中的专名。PER 是人名，LOC 是地名，OFI 是官职，BOOK 是书名。
