# Which character a marked phonetic loan stands for. No sentence of the set's evaluation is trained on.
defaults: [classification, _self_]

name: tongjiazi_recognition
reader: loan_originals
head: loan
test: extended_recognition # or based_recognition, whose pairs are nearly all in the training part
