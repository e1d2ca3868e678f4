# Three of CCLUE's tasks. The paper does not score them.
defaults:
  - cclue_ner@suite.cclue_ner
  - cclue_fspc@suite.cclue_fspc
  - cclue_mrc@suite.cclue_mrc
  - _self_

name: cclue
