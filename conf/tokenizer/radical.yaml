# Each character counts once, so the cuts fall on components.
method: bpe # bpe | wordpiece | unigram
size: 5000 # stroke pieces to learn
weighting: types # types | tokens
