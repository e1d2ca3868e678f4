# Retrieval and strategy as the paper describes them. It also has a dictionary and AMR clauses, which you name.
defaults: [virtual, _self_]

evidence: nearest
passage_quotes: 1
translation_quotes: 3
unit: phrase
max_distance: 0.3 # the metric virtual/filtered_share is the share of evidence that this drops
encoder: ethanyt/guwenbert-base
overlap: 0.0
strategy: one_shot
