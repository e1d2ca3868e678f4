# Your own spans: a text, and a list of [start, end, kind].
defaults: [classification, _self_]

name: entities
reader: offsets
head: spans
metric: f1
