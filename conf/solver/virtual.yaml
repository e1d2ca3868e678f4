# Evidence for each option, three orders of the options, and a vote. docs/virtual.md lists the ablations.
defaults: [direct, _self_]

name: virtual
encoder: ethanyt/guwenbert-base # any hub encoder or RPGCM export
pooling: mean # mean | cls
overlap: 0.75 # the weight of shared characters beside the encoder; 0 is the paper's way, and 1 loads no encoder
unit: sentence # sentence | phrase, which ends at a comma
max_distance: null # drop evidence further than this (Euclidean, from 0 to 2); an option keeps its nearest
passage_quotes: 1 # sentences of the passage for each option
translation_quotes: 3 # and of its translation
translate: true # the LLM translates a literary passage that comes without a translation
translation_tokens: 2000 # the most for one call; a passage goes in pieces of a quarter as many characters
clauses: punctuation # none | punctuation | file | amr
clause_file: null # for clauses=file
amr_triples: null # for clauses=amr: a parser's output
amr_sentences: null # and its input
dictionary: null # a table of word and annotation, for notes on hard words
notes: 2 # the most for a sentence
background: [] # of people, offices, eras and dynasty, where the questions have them
strategy: one_shot # zero_shot | one_shot | chain_of_thought
rotations: 3 # orders of the options that vote
