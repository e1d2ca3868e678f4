# The web pages. None needs all of these keys, and each says which it lacks.
defaults:
  - command
  - llm: default
  - solver: virtual
  - _self_

name: app
recipe: app
run_dir: outputs/app # uploaded files, the questions made from them, and their reviews
host: 127.0.0.1 # there is no login: from another machine, come through `ssh -L`
port: 7860
pages: [read, sentence, evidence, chat, paper, review, answer] # pages=[answer] keeps the right answers from everyone
upload_mb: 20 # the largest file that is taken, in units of 2^20 bytes
read: # the read page's models, as rpgcm-annotate takes them; each is optional
  models: null # the run_dir of task=annotators; the next keys replace its models
  punctuator: null
  words: null
  entities: null
  loans: null
model:
  name: null # an RPGCM export's folder or hub id, for the sentence page
llm:
  model: null # a chat model's folder or hub id; with base_url, the server's name for it
data:
  path: null # questions to review or answer: a file, a builder's run_dir, or a list of them
