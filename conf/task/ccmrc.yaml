# The paper's reading-comprehension suite.
defaults:
  - clt@suite.clt
  - atrc@suite.atrc
  - ncr@suite.ncr
  - chid@suite.chid
  - _self_

name: ccmrc
