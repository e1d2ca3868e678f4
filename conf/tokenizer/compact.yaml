# Common characters stay whole: about one piece a character.
defaults: [radical]

size: 12000
weighting: tokens
