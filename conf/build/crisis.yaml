# @package _global_
# Builds a set of literary Chinese reading questions in the way of CRISIS. docs/crisis.md explains each stage.
defaults: [/builder@_global_, _self_]

job: crisis

data:
  path: null # your own questions: a file, or a folder of them
  sources: null # such as [acre,cclue]; null is all of them, or none if there is a data.path
  exclude: crisis # leave out what overlaps these: a file, a folder, crisis (its 442 test questions) or null
  max_questions: null # go on with a fixed sample of at most this many, to try a model cheaply

# facts are customs and titles, words are glosses and grammar, and lists have options such as ①③④.
drop: [modern, verse, punctuation, facts, words, lists] # kinds of question that are not selected
annotate: [difficulty, translation, people, offices, eras, dynasty] # by the LLM; with [], none is needed

split: # shares of the questions; the rest is train
  dev: 0.1
  test: 0.1

llm:
  max_tokens: 3072 # a passage is translated in pieces of a quarter as many characters, and 768 at most

# Each is fetched by its commit, unless `path` names a clone, the folder or one file. `files` may be patterns.
sources:
  acre:
    name: ACRE
    path: null
    git: https://github.com/fip-lab/ACRE.git
    commit: adc8edb8f1b5682f5fc2d467080534bab8dd2121
    folder: 3_DATASET/ACRC/original_data
    files: [ancient.json, "dataset_[13459].json"]
  cclue:
    name: CCLUE
    path: null
    git: https://github.com/Ethan-yt/CCLUE.git
    commit: ed481c453c1c36397f86905a2bda625ecc5607e1
    folder: data/mrc
    files: ["*.csv"]
  wyweb:
    name: WYWEB
    path: null
    git: https://github.com/baudzhou/WYWEB.git
    commit: 34bb6fd7a226a79fcceeeb0505e19f93bdc3723e
    folder: data/tasks/wywrc
    files: ["*.json"]
  agieval:
    name: AGIEval
    path: null
    git: https://github.com/ruixiangcui/AGIEval.git
    commit: 5c77d073fda993f1652eaae3cf5d04cc5fd21d40
    folder: data/v1
    files: [gaokao-chinese.jsonl]
  gaokao:
    name: GAOKAO-Bench
    reader: gaokao
    path: null
    git: https://github.com/OpenLMLab/GAOKAO-Bench.git
    commit: 6dbb24f8d8439041e5431c4c184a582182a6ce9c
    folder: Data/Subjective_Questions
    files: [2010-2022_Chinese_Language_Classical_Chinese_Reading.json]

crisis: # what data.exclude=crisis stands for
  name: the CRISIS test set
  path: null
  git: https://github.com/fip-lab/VIRTUAL.git
  commit: 7368c92f1859b022747238f5f23fb25a14659684
  folder: data
  files: [evidence_extraction_1_3.csv]
