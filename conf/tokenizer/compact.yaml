# Common characters stay whole: about one piece a character.
method: bpe
size: 12000
weighting: tokens
