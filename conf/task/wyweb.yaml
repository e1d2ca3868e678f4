# The seven tasks of WYWEB that the paper scores.
defaults:
  - punc@suite.punc
  - glner@suite.glner
  - gjc@suite.gjc
  - tlc@suite.tlc
  - fspc@suite.fspc
  - wywrc@suite.wywrc
  - irc@suite.irc
  - _self_

name: wyweb
