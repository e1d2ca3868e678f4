# Evidence for each option, three orders of the options, and a vote. docs/virtual.md lists the ablations.
defaults: [direct, _self_]

name: virtual
evidence: stretch # stretch: the sentences that an option retells | nearest: the paper's search of each side apart
passage_quotes: 8 # the most sentences of the passage for each option
translation_quotes: 1 # and of its translation
unit: sentence # sentence | phrase, which ends at a comma
max_distance: 1.25 # a clause cites nothing that is further than this, from 0 to 2; null has no limit
encoder: null # any hub encoder or RPGCM export, to use beside shared characters; much slower
pooling: mean # mean | cls
overlap: 0.75 # the weight of shared characters beside the encoder; 0 is the encoder alone
translate: true # the LLM translates a literary passage that comes without a translation
translation_tokens: 2000 # the most for one call; a passage goes in pieces of a quarter as many characters
# No parser or dictionary is included. The authors' amr_clauses.txt and high_freq_annotations.csv work as they are.
clauses: punctuation # none | punctuation | file | amr
clause_file: null # for clauses=file: each row is a key such as 10_A, a tab, and a list such as ['甲', '乙']
amr_triples: null # for clauses=amr, where the LLM words triples as clauses: a parser's output, as CAMRP's tuples
amr_sentences: null # and its input
dictionary: null # a table with the columns word and annotation, for notes on hard words
notes: 2 # the most for a sentence
background: [] # of people, offices, eras and dynasty, where the questions have them
# one_shot asks for the question's kind, and adds a model-written example of that kind.
# chain_of_thought judges each clause in a call of its own, and falls back to voting on a tie.
strategy: zero_shot # zero_shot | one_shot | chain_of_thought
rotations: 3 # orders of the options that vote
