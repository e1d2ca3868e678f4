# Each character counts once, so the cuts fall on components.
method: bpe # bpe | wordpiece | unigram | characters, which cuts nothing
size: 5000 # stroke pieces to learn
weighting: types # types | tokens
predicted: null # the character head has only this many of the commonest characters; null is all
