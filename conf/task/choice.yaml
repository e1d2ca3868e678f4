# Your own multiple-choice questions. docs/task-data.md lists the layouts.
defaults: [classification, _self_]

name: choice
reader: questions
head: choices
